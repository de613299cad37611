/* Runs after a failure, to tell whether the device can still run anything. */
kernel void probe(global int *out) {
    *out = 1;
}
