# Rewrites reference.json from formulas.txt. Run it in this directory: Rscript reference.R
library(splines)
data <- read.csv("simulated.csv", stringsAsFactors = TRUE)
data$day <- as.Date(data$day)
entries <- sapply(readLines("formulas.txt"), function(text) {
  fit <- lm(as.formula(text), data)
  sprintf('  %s: {"rank": %d, "rss": %.12g, "fitted": [%s]}', deparse(text), fit$rank, deviance(fit),
          paste(sprintf("%.10g", fitted(fit)[1:3]), collapse = ", "))
})
writeLines(c("{", paste(entries, collapse = ",\n"), "}"), "reference.json")
