/* The eigenvalues and eigenvectors of a symmetric tridiagonal matrix, by shifted QR steps. */
#pragma once

#include <stddef.h>

/* `diagonal` becomes the eigenvalues, in no order, and the n - 1 values `beside` it are spoilt.
 * Row i of the n by n `vectors` belongs to eigenvalue i. */
void tridiagonal_solve(size_t n, double *diagonal, double *beside, double *vectors);
