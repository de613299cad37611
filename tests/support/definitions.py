"""Many expressions in one definition, and so in one kernel. A data column picks among them."""

import math

import numpy as np

# Requests and log densities have to be finite, so these stand in for the numbers that are not.
HUGE, ODD = 1e302, 1e303
FRAME = f"""
real given_b, given_c
data real fixed_a, fixed_b, fixed_c
data int which, is_fixed
endless(x) = x > 0 ? positive_infinity() : negative_infinity()
unmarked(x) = x == {ODD} ? not_a_number() : fabs(x) == {HUGE} ? endless(x) : x
marked(x) = is_nan(x) ? {ODD} : is_inf(x) ? (x > 0 ? {HUGE} : -{HUGE}) : x
"""
ARGUMENTS = """
a = unmarked({0} ? fixed_a : eta)
b = unmarked({0} ? fixed_b : given_b)
c = unmarked({0} ? fixed_c : given_c)
"""


def marked(values):
    return np.nan_to_num(values, nan=ODD, posinf=HUGE, neginf=-HUGE)


def unmarked(values):
    marks = [values == ODD, values == HUGE, values == -HUGE]
    return np.select(marks, [math.nan, math.inf, -math.inf], values)


class Menu:
    """Expressions in y, a, b and c, which may also use the lines that come `before`. If those
    are plainly `of_data`, it is the host that computes the expressions."""

    def __init__(self, expressions, before="", of_data=False):
        self.numbers = {text: i for i, text in enumerate(dict.fromkeys(expressions), 1)}
        picks = [f"v{i} = which == {i} ? ({text}) : v{i - 1}" for text, i in self.numbers.items()]
        last = f"lp = marked(v{len(picks)})" + of_data * " + 0 * (eta + given_b + given_c)"
        frame = FRAME + ARGUMENTS.format(1 if of_data else "is_fixed")
        self.definition = "\n".join([frame, before, "v0 = a + b + c", *picks, last])

    def call(self, client, expression, a, b, c, is_fixed=False, **data):
        """Each row's value, and the derivatives by a, b and c. If those are fixed they are data,
        and so a derivative that is NaN refuses nothing."""
        a, b, c, zeros = marked(a), marked(b), marked(c), np.zeros(len(a))
        reply = client.call(
            "glm.eval",
            family={"definition": self.definition},
            **{"y": zeros} | data,
            which=zeros + self.numbers[expression],
            is_fixed=zeros + is_fixed,
            fixed_a=a,
            fixed_b=zeros + b,
            fixed_c=zeros + c,
            x=zeros[:, None],
            beta=[0.0],
            alpha=a,
            given_b=b,
            given_c=c,
            want=["pointwise"],
        )
        slopes = (reply[name] for name in ("d_alpha", "d_given_b", "d_given_c"))
        return unmarked(reply["pointwise"]), *slopes

    def at(self, client, expression, points, **data):
        """For each point, a row of the value and the derivative by each coordinate."""
        points = np.array(points, float)
        count = points.shape[1]
        columns = np.pad(points, [(0, 0), (0, 3 - count)]).T
        return np.column_stack(self.call(client, expression, *columns, **data))[:, : 1 + count]
