# Writes reference.json, R's answers on the example tables:  Rscript tests/reference.R
# Needs car, lmtest, sandwich, nortest, tseries and jsonlite.
library(splines)
read <- function(name) read.csv(file.path("examples", paste0(name, ".csv")))
pair <- function(test) list(statistic = unname(test$statistic), p = unname(test$p.value))
errors <- function(v) I(unname(sqrt(diag(v))))

describe <- function(name, formula, weights = NULL) {
  data <- read(name)
  data$.w <- if (is.null(weights)) 1 else data[[weights]]
  fit <- if (is.null(weights)) lm(formula, data) else lm(formula, data, weights = .w)
  brief <- summary(fit)
  e <- weighted.residuals(fit)
  list(
    table = name, formula = formula, weights = weights,
    estimate = I(unname(coef(fit))), se = errors(vcov(fit)),
    se_hc3 = errors(sandwich::vcovHC(fit, "HC3")),
    fit = list(sigma = brief$sigma, r2 = brief$r.squared, adj_r2 = brief$adj.r.squared,
               f = brief$fstatistic[[1]], aic = AIC(fit)),
    anova = I(anova(fit)$`Sum Sq`),
    influence = list(cooks_d = max(cooks.distance(fit)),
                     dffits = dffits(fit)[[which.max(cooks.distance(fit))]],
                     largest_dfbetas = max(abs(dfbetas(fit)[which.max(cooks.distance(fit)), ]))),
    tests = c(
      list(shapiro_wilk = pair(shapiro.test(e)), anderson_darling = pair(nortest::ad.test(e)),
           jarque_bera = pair(tseries::jarque.bera.test(e)),
           ljung_box = pair(Box.test(e, min(10, length(e) %/% 5), "Ljung-Box"))),
      if (is.null(weights) && attr(terms(fit), "intercept")) list(
        breusch_pagan = pair(lmtest::bptest(fit)), breusch_godfrey = pair(lmtest::bgtest(fit)),
        durbin_watson = pair(lmtest::dwtest(fit, alternative = "two.sided")))))
}

deliveries <- lm(minutes ~ distance + stops + vehicle, read("deliveries"))
sales <- lm(revenue ~ advertising, read("sales"))
salaries <- lm(salary ~ years, read("salaries"))
box_cox <- car::powerTransform(salaries)
answers <- list(
  models = list(
    describe("salaries", "salary ~ years"),
    describe("salaries", "log(salary) ~ poly(years, 3)"),
    describe("harvest", "tonnes ~ nitrogen + I(nitrogen^2)"),
    describe("harvest", "tonnes ~ ns(nitrogen, df = 4)"),
    describe("harvest", "tonnes ~ bs(nitrogen, df = 5)"),
    describe("harvest", "sqrt(tonnes) ~ ns(nitrogen, knots = c(100, 200))"),
    describe("invoices", "amount ~ scale(hours)"),
    describe("invoices", "amount ~ 0 + hours"),
    describe("deliveries", "minutes ~ distance * vehicle + factor(stops)"),
    describe("deliveries", "minutes ~ 0 + vehicle + vehicle:distance"),
    describe("deliveries", "minutes ~ (distance + stops + vehicle)^2 - distance:stops"),
    describe("deliveries", "minutes ~ log10(distance) + vehicle", "stops")),
  gvif = car::vif(deliveries)[, 1],
  box_cox = box_cox$lambda,
  box_tidwell = car::boxTidwell(tonnes ~ nitrogen, data = subset(read("harvest"), nitrogen < 170))$result[1, ],
  newey_west = errors(sandwich::NeweyWest(sales, prewhite = TRUE, adjust = TRUE)))
jsonlite::write_json(answers, "tests/reference.json", auto_unbox = TRUE, digits = I(11), null = "null")
