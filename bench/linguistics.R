# Usage: Rscript linguistics.R FILE N ROWS. It is started by `frequencies_quanteda`.
# It answers each byte of standard input with one line: "." makes it list the file's n-grams, and
# "*" makes it print the commonest with their counts.

arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
suppressMessages(library(quanteda))

# These are the figures of textstat_frequency, which has no dispersion.
frequencies <- function() {
  lines <- readLines(arguments[1], encoding = "UTF-8")
  words <- tokens(lines, remove_punct = TRUE, split_hyphens = TRUE, xptr = TRUE)
  words <- tokens_tolower(words)
  if (n > 1) words <- tokens_ngrams(words, n, concatenator = " ")
  counts <- dfm(words, tolower = FALSE)
  list(counts = sort(featfreq(counts), decreasing = TRUE), documents = docfreq(counts))
}

input <- file("stdin", "rb")
cat("ready\n")
while (length(request <- readBin(input, "raw"))) {
  if (request == charToRaw(".")) {
    found <- frequencies()
    cat("done\n")
  } else {
    best <- head(found$counts, as.integer(arguments[3]))
    cat(paste(names(best), sprintf("%.0f", best), sep = "\t", collapse = "\t"), "\n", sep = "")
  }
}
