# Writes r_surfaces.csv. Run it in this folder with Rscript.
set.seed(22)
n <- 150
table <- data.frame(a = runif(n), b = rnorm(n, 0, 30), c = runif(n), w = runif(n, 0.5, 2))
table$z <- with(table, sin(4 * a) + b * c / 40 + rnorm(n, sd = 0.2) + 3 * (1:n == 9))
fit <- function(formula, ...) loess(formula, table, surface = "direct", statistics = "exact", ...)
for (degree in 1:2) {
  plain <- predict(fit(z ~ a + b, span = 0.4, degree = degree), table, se = TRUE)
  table[paste0(c("plain", "stderr", "df"), degree)] <- list(plain$fit, plain$se.fit, plain$df)
}
table$three <- predict(fit(z ~ a + b + c, span = 0.6))
table$robust <- predict(fit(z ~ a + b, span = 0.6, family = "symmetric"))
table$parametric <- predict(fit(z ~ a + b, span = 0.4, parametric = "b"))
table$wide <- predict(fit(z ~ a + b, span = 2))
table$weighted <- predict(loess(z ~ a + b, table, weights = w, span = 0.4, surface = "direct"))
write.csv(format(table, digits = 17), "r_surfaces.csv", row.names = FALSE, quote = FALSE)
