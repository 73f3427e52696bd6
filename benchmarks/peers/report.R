# A baseline for speed: the same report in R Markdown. Needs rmarkdown, car, lmtest and pandoc.
#   Rscript report.R DATA FORMULA OUTPUT [GROUP_COLUMN]
arguments <- commandArgs(trailingOnly = TRUE)
predictors <- all.vars(as.formula(arguments[2]))[-1]
responses <- c("y", "sqrt(y)", "log(y)", "exp(y / max(y))", "I(1/y)", "I(1/sqrt(y))", "y", "log(y)", "y")
forms <- c(rep("%s", 6), "log(%s)", "log(%s)", "poly(%s, 2)")

page <- '---
title: Regression report
output: html_document
---
```{r, echo = FALSE, fig.width = 5, fig.height = 3.2}
fits <- Map(function(y, x) lm(reformulate(sprintf(x, predictors), y), rows), responses, forms)
r2 <- sapply(fits, function(fit) summary(fit)$r.squared)
sort(r2, decreasing = TRUE)
for (fit in fits[c(1, which.max(r2))]) {
  e <- residuals(fit)
  print(list(summary(fit), lmtest::resettest(fit), lmtest::bptest(fit), lmtest::dwtest(fit),
             shapiro.test(head(e, 5000)), car::vif(fit), car::outlierTest(fit)))
  plot(fit)
  hist(e)
  acf(e)
  termplot(fit, terms = 1:3, partial.resid = TRUE, smooth = panel.smooth, data = rows)
}
```'

write_report <- function(rows, name) {
  source <- sub("html$", "Rmd", name)
  writeLines(page, source)
  rmarkdown::render(source, quiet = TRUE)
}

table <- read.csv(arguments[1])
if (is.na(arguments[4])) {
  write_report(table, arguments[3])
} else {
  for (package in c("rmarkdown", "car", "lmtest")) loadNamespace(package)
  groups <- split(table, table[[arguments[4]]])
  parallel::mcmapply(write_report, groups, paste0(names(groups), ".html"),
                     mc.cores = parallel::detectCores())
}
