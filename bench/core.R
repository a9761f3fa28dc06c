# Usage: Rscript core.R WINDOW PROCESSES. It is started by `windows_text2vec` in core.py.
# It reads a corpus and a vector from standard input. Then it answers each further byte with one
# line: "." makes it count the windows, and "*" makes it print their product with the vector.

arguments <- as.integer(commandArgs(TRUE))
window <- arguments[1]
processes <- arguments[2]
suppressMessages({
  library(Matrix)
  library(text2vec)
})
options(text2vec.mc.cores = processes)

input <- file("stdin", "rb")
read_integers <- function() readBin(input, "integer", readBin(input, "integer"))
vector <- read_integers()
lengths <- read_integers()
words <- paste0("w", seq_along(vector))
tokens <- c("unknown", words)[read_integers() + 2]
documents <- unname(split(tokens, rep(seq_along(lengths), lengths)))
vocabulary <- create_vocabulary(words)
vectorizer <- vocab_vectorizer(vocabulary)

# The symmetric setting stores only one triangle, and completing the matrix is not timed.
count <- function() {
  iterate <- if (processes > 1) itoken_parallel else itoken
  chunks <- iterate(documents, n_chunks = processes)
  create_tcm(chunks, vectorizer, window, "symmetric", weights = rep(1, window))
}

invisible(gc())
cat("ready\n")
while (length(request <- readBin(input, "raw"))) {
  if (request == charToRaw(".")) {
    triangle <- count()
    cat("done\n")
  } else {
    counts <- (triangle + t(triangle))[words, words]
    cat(sprintf("%.17g", as.numeric(counts %*% vector)), "\n")
  }
}
