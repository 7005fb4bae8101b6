# Writes r_beyond.csv. Run it in this folder with Rscript, with locfit and quantreg installed.
library(locfit)
library(quantreg)
set.seed(21)
n <- 200
x <- sort(runif(n, 0, 10))
table <- data.frame(
  x, binomial = rbinom(n, 1, plogis(sin(x))), poisson = rpois(n, exp(1 + sin(x))),
  gamma = rgamma(n, 3, 3 / exp(sin(x)))
)
for (degree in 1:2) {
  for (family in c("binomial", "poisson", "gamma")) {
    y <- table[[family]]
    fit <- locfit(y ~ lp(x, nn = 0.4, deg = degree), family = family, ev = dat(), maxit = 100)
    table[[paste(family, degree, sep = "_")]] <- fitted(fit)
  }
  table[[paste0("quantile_", degree)]] <- sapply(x, function(x0) {
    u <- abs(x - x0) / sort(abs(x - x0))[80]
    design <- outer(x - x0, 0:degree, "^")[u < 1, ]
    rq.wfit(design, table$gamma[u < 1], 0.8, (1 - u[u < 1]^3)^3)$coefficients[1]
  })
}
write.csv(format(table, digits = 17), "r_beyond.csv", row.names = FALSE, quote = FALSE)
