# Usage: Rscript svd.R SOLVER K TOL BASIS. It is started by `in_r` in svd.py.
# It reads a symmetric sparse matrix from standard input. Then, for each further byte that it
# reads, it decomposes the matrix and prints the singular values on one line.

arguments <- commandArgs(TRUE)
solver <- arguments[1]
k <- as.integer(arguments[2])
tol <- as.numeric(arguments[3])
basis <- as.integer(arguments[4])
suppressMessages({
  library(Matrix)
  library(solver, character.only = TRUE)
})

input <- file("stdin", "rb")
n <- readBin(input, "integer")
p <- readBin(input, "integer", n + 1)
i <- readBin(input, "integer", p[n + 1])
x <- readBin(input, "double", p[n + 1])
A <- new("dgCMatrix", Dim = c(n, n), p = p, i = i, x = x)
basis <- min(basis, n)

if (solver == "RSpectra") {
  # The singular values of a symmetric matrix are the magnitudes of its eigenvalues. The solver
  # reads only the lower triangle, and is faster if the upper one is not stored.
  A <- as(tril(A), "generalMatrix")
  decompose <- function() abs(eigs_sym(A, k, "LM", opts = list(tol = tol, ncv = basis))$values)
} else {
  # irlba's partial_eigen does not apply: it finds the most positive eigenvalues, and we need those
  # of the largest magnitude. A large svtol lets irlba stop without restarting.
  decompose <- function() irlba(A, k, work = basis, tol = tol, svtol = 10)$d
}

set.seed(0)
invisible(gc())
cat("ready\n")
while (length(readBin(input, "raw"))) {
  cat(sprintf("%.17g", decompose()), "\n")
}
