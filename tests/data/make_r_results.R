# Writes r_inputs.csv, r_fits.csv and r_statistics.csv. Run it in this folder with Rscript.
set.seed(20)
n <- 120
x <- sort(runif(n, 0, 10))
y <- sin(x) + rnorm(n, sd = 0.3)
y[c(17, 64, 101)] <- y[c(17, 64, 101)] + 4
inputs <- data.frame(x, y, w = runif(n, 0.2, 3), at = seq(min(x), max(x), length.out = n))

exactly <- function(table, file) write.csv(format(table, digits = 17), file, row.names = FALSE, quote = FALSE)
fits <- list()
statistics <- NULL
for (degree in 1:2) for (span in c(0.25, 0.75)) {
  fit <- function(...) {
    loess(y ~ x, inputs, span = span, degree = degree, surface = "direct", statistics = "exact", ...)
  }
  name <- function(what) paste(what, degree, span, sep = "_")
  new <- predict(fit(), data.frame(x = inputs$at), se = TRUE)
  fits[[name("plain")]] <- predict(fit())
  fits[[name("robust")]] <- predict(fit(family = "symmetric"))
  fits[[name("weighted")]] <- predict(
    loess(y ~ x, inputs, weights = w, span = span, degree = degree, surface = "direct")
  )
  fits[[name("new")]] <- new$fit
  fits[[name("stderr")]] <- new$se.fit
  statistics <- rbind(
    statistics,
    data.frame(degree, span, sigma = new$residual.scale, df = new$df, trace = fit()$trace.hat)
  )
}
exactly(inputs, "r_inputs.csv")
exactly(as.data.frame(fits), "r_fits.csv")
exactly(statistics, "r_statistics.csv")
