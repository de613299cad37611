/* What both ends of the socket agree on. */
#pragma once

enum {
    CLMATH_PROTOCOL = 1,

    /* The first item of a MessagePack-RPC message. */
    CLMATH_REQUEST = 0,
    CLMATH_REPLY = 1,

    CLMATH_MAX_MESSAGE_BYTES = 64 << 20,
    /* msgpack-c reports nesting beyond 32 as a lack of memory. */
    CLMATH_MAX_NESTING = 16,
    CLMATH_MAX_NAME_BYTES = 255,
    CLMATH_MAX_NOTE_BYTES = 32 << 20,
    CLMATH_MAX_DEFINITION_BYTES = 16 << 10,
    /* A row has to fit in a message, since large matrices travel as blocks of rows. */
    CLMATH_MAX_COLUMNS = 1000000,
    CLMATH_MAX_ENTRIES = 2147483647, /* of a sparse matrix, and its rows */
    CLMATH_MAX_CLASSES = 1000,
    CLMATH_MAX_GROUP_TERMS = 10000,
    /* A gradient has to fit in a message. */
    CLMATH_MAX_DIM = 8300000,
    CLMATH_MAX_BATCH = 16384,
    CLMATH_MAX_STEPS = 4096,

    /* For a connection. Requests wait while this many bytes of replies are unread. */
    CLMATH_MAX_UNSENT_BYTES = 32 << 20,
    CLMATH_MAX_PIPELINED_BYTES = 32 << 20, /* of the requests that then wait, beyond the first */
    CLMATH_MAX_UPLOADS = 1024,

    /* For a user. */
    CLMATH_MAX_MATRICES = 65536,
    CLMATH_MAX_HOLDS = 16384, /* on models, and on programs: by a name or by a connection */
};

/* In the message of a not_found, these words mean that it is no use to wait for the thing. */
#define CLMATH_BY_FORCE "was evicted by force"
