/* Each thread's connection to the daemon, and what its failures mean to Stan. */
#ifndef CLMATH_STAN_CONNECTION_HPP
#define CLMATH_STAN_CONNECTION_HPP

#include "../client.h"

#include <cstdlib>
#include <iostream>
#include <memory>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>

namespace clmath::detail {

/* Never unlocked, so that of several chains that fail, one speaks. */
inline std::mutex last_word;

/* Ends the process. An exception will not do: Stan's optimisers and generated quantities catch them
 * all and go on. Nor will exit, which destroys objects that other chains are still using. */
template <class... Parts> [[noreturn]] void stop(const char *function, const Parts &...parts) {
    std::ostringstream line;
    ((line << function << ": ") << ... << parts) << '\n';
    last_word.lock();
    std::cout.flush();
    std::cerr << line.str();
    std::_Exit(EXIT_FAILURE);
}

/* Stan answers a domain_error by rejecting the proposal. No other proposal would mend the rest. */
inline void check(clmath_status status, const char *function, const clmath_error &err) {
    if (status == CLMATH_E_DOMAIN)
        throw std::domain_error(std::string(function) + ": " + err.message);
    if (status != CLMATH_OK)
        stop(function, err.message);
}

inline double wait_for_restart(const char *function) {
    const char *text = std::getenv("CLMATH_WAIT_FOR_RESTART");
    if (!text || !*text)
        return 0;
    char *end;
    const double seconds = std::strtod(text, &end);
    if (*end || !(seconds >= 0))
        stop(function, "CLMATH_WAIT_FOR_RESTART must be a number of seconds");
    return seconds;
}

/* A connection for each thread lets the daemon see all chains at once, and give them one pass. */
inline clmath_client *connection(const char *function) {
    thread_local std::unique_ptr<clmath_client, void (*)(clmath_client *)> client(nullptr,
                                                                                  clmath_close);
    if (!client) {
        clmath_client *fresh = nullptr;
        clmath_error err;
        auto opts = clmath_opts<clmath_connect_opts>();
        opts.wait_for_restart = opts.wait_for_start = wait_for_restart(function);
        check(clmath_connect(&opts, &fresh, &err), function, err);
        client.reset(fresh);
    }
    return client.get();
}

/* Takes hold of a "model" or a "program", which is also the command of clmath-ctl that binds one.
 */
template <class Handle>
Handle *find(const char *function, const char *noun,
             clmath_status (*find_number)(clmath_client *, int32_t, Handle **, clmath_error *),
             int number) {
    Handle *handle = nullptr;
    clmath_error err;
    clmath_client *client = connection(function);
    const clmath_status status =
        number > 0 ? find_number(client, number, &handle, &err) : CLMATH_E_NOT_FOUND;
    if (status == CLMATH_E_NOT_FOUND)
        stop(function, "the daemon at ", clmath_socket_path(client), " has no ", noun, " ", number,
             "; bind it with clmath-ctl ", noun);
    check(status, function, err);
    return handle;
}

} // namespace clmath::detail

#endif
