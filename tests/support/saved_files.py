"""One table, written as people and their programs save it."""

from dataclasses import dataclass

NAMES = ["won", "age", "dose", "member", "town", "tries", "share"]
NOTES = [
    "NA",
    "",
    "a, b; c",
    'say "hi"',
    "two\nlines",
    "1,2,3,4,5,6,7,8",
    "caf\udce9",
    "#N/A",
    "\t",
]

# A file has at most one habit from each row.
CHOICES = [
    ["byte-order mark"],
    ["CRLF", "CR"],
    ["tabs", "semicolons", "decimal commas"],
    ["spaces"],
    ["quoted numbers"],
    ["title", "padded title", "title and gap"],
    ["no header", "upper case", "R's row names", "pandas's index"],
    ["blank rows", "rows of separators"],
    ["TRUE and FALSE"],
    ["no last newline"],
    ["standard input"],
    ["notes"],
]
HABITS = [habit for choice in CHOICES for habit in choice]


def make_rows(rng, count=12):
    return [
        [
            row % 2,
            round(float(rng.normal(0, 30)), 2),
            [2.5, 10.25, 0.5][row % 3],
            int(row % 5 < 2),
            ["Ayr", "St Ives", "Zürich"][row // 2 % 3],
            int(rng.integers(1, 9)),
            round(float(rng.uniform(0.5, 2)), 4),
        ]
        for row in range(count)
    ]


def some_habits(rng):
    return {str(rng.choice(choice)) for choice in CHOICES if rng.random() < 0.5}


@dataclass
class Saved:
    contents: bytes
    lines: list[int]  # on which each row starts
    columns: dict[str, int]  # from 1
    has_header: bool

    def name(self, name):
        """What to call a column on the command line."""
        return name if self.has_header else str(self.columns[name])


def save(rows, habits=()):
    """The rows may be ragged, and hold text in any place."""
    has = set(habits).__contains__
    separator = "\t" if has("tabs") else ";" if has("semicolons") or has("decimal commas") else ","

    def quoted(text):
        return '"' + text.replace('"', '""') + '"'

    def spelt(value, name):
        text = str(value)
        if has("TRUE and FALSE") and name in ("won", "member") and value in (0, 1):
            text = "TRUE" if value else "FALSE"
        if has("decimal commas") and isinstance(value, float):
            text = text.replace(".", ",")
        needs_quotes = any(sign in text for sign in (separator, '"', "\n"))
        return quoted(text) if needs_quotes or has("quoted numbers") else text

    names = list(NAMES)
    table = [[spelt(*cell) for cell in zip(row, [*NAMES, ""], strict=False)] for row in rows]
    if has("notes"):
        names.insert(1, "note")
        for index, cells in enumerate(table):
            cells.insert(1, spelt(NOTES[index % len(NOTES)], "note"))
    if has("R's row names") or has("pandas's index"):
        names.insert(0, "")
        for index, cells in enumerate(table):
            cells.insert(0, quoted(str(index + 1)) if has("R's row names") else str(index))
    header = [name.upper() if has("upper case") else name for name in names]
    if has("R's row names"):
        header = list(map(quoted, header))

    join = (separator + " " * has("spaces")).join
    text = "Trial of 2024\n" * (has("title") or has("title and gap")) + "\n" * has("title and gap")
    text += ("Trial of 2024" + separator * (len(names) - 1) + "\n") * has("padded title")
    text += "" if has("no header") else join(header) + "\n"
    gap = "\n" * has("blank rows") + (separator * (len(names) - 1) + "\n") * has(
        "rows of separators"
    )
    lines = []
    for index, cells in enumerate(table):
        lines.append(text.count("\n") + 1)
        text += join(cells) + "\n" + gap * (index % 4 == 3)

    text = "\ufeff" * has("byte-order mark") + text[: -1 if has("no last newline") else None]
    text = text.replace("\n", "\r\n" if has("CRLF") else "\r" if has("CR") else "\n")
    columns = {name: index + 1 for index, name in enumerate(names)}
    return Saved(text.encode(errors="surrogateescape"), lines, columns, not has("no header"))
