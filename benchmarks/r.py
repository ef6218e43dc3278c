"""Peers in R, which is timed from inside, so that starting it and loading data do not count."""

import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measure import Timing

PRELUDE = """
load <- function(name, rows) matrix(readBin(name, "double", file.size(name) / 8), rows)
status <- function(field) as.numeric(gsub("\\\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
timed <- function(name, call, score) try({
  gc(); cat("5", file = "/proc/self/clear_refs"); before <- status("VmRSS"); times <- c()
  while (length(times) < 5 && sum(times) < 1.5) {
    started <- Sys.time(); result <- suppressWarnings(call())
    times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
  }
  peak <- (status("VmHWM") - before) / 1000
  cat(name, min(times), sprintf("%.15g", score(result)), peak, sep = "\\t"); cat("\\n")
})
"""  # noqa: E501


def run(program, **arrays):
    """The timings that the program reports. A method that fails shows its error instead."""
    with TemporaryDirectory() as folder:
        loads = []
        for name, array in arrays.items():
            np.asarray(array, dtype=float).T.tofile(Path(folder, name))
            loads.append(f'{name} <- load("{name}", {len(array)})')
        Path(folder, "peer.R").write_text("\n".join([PRELUDE, *loads, program]))
        done = subprocess.run(
            ["Rscript", "peer.R"], cwd=folder, text=True, capture_output=True, check=True
        )
    rows = [line.split("\t") for line in done.stdout.splitlines() if line.count("\t") == 3]
    print(done.stderr, end="")
    return [Timing(name, *map(float, numbers)) for name, *numbers in rows]


def quantreg(design, y, tau):
    """The simplex method `br` is tried on few rows alone, and `sfn` on sparse designs alone."""
    methods = ["fn", "pfn", *["br"] * (design.size <= 500_000)]
    program = f"""
        suppressMessages(library(quantreg)); y <- drop(y); tau <- {tau}
        score <- function(fit) {{ r <- y - X %*% fit$coefficients; sum(r * (tau - (r < 0))) }}
        for (m in c({", ".join(map(repr, methods))}))
          timed(paste("quantreg", m), function() rq.fit(X, y, tau, method = m), score)
        if (mean(X == 0) > 0.4) {{
          sparse <- as.matrix.csr(X)
          room <- list(tmpmax = 1e6, nnzlmax = 1e6, nsubmax = 1e6)
          timed("quantreg sfn", function() rq.fit.sfn(sparse, y, tau, control = room), score)
        }}"""
    return run(program, X=design, y=y)


def quantile_process(design, y):
    """The percentiles, by the method that starts each from the one before."""
    program = """
        suppressMessages(library(quantreg)); y <- drop(y); taus <- 1:99 / 100
        score <- function(b) { r <- y - X %*% b; sum(r * (rep(taus, each = length(y)) - (r < 0))) }
        timed("quantreg pfnb", function() rq.fit.pfnb(X, y, taus)$coefficients, score)"""
    return run(program, X=design, y=y)


def bam(x, y, fresh, truth):
    terms = " + ".join(f's(X{j + 1}, bs = "cr", k = 20)' for j in range(x.shape[1]))
    program = f"""
        suppressMessages(library(mgcv)); table <- data.frame(X, y = drop(y))
        score <- function(fit) mean((predict(fit, data.frame(fresh)) - truth)^2)
        for (threads in 1:2) timed(paste("mgcv bam, discrete, threads", threads),
          function() bam(y ~ {terms}, data = table, discrete = TRUE, nthreads = threads), score)"""
    return run(program, X=x, y=y, fresh=fresh, truth=truth)


def generalised_bam(table, y, weights, held_out, family, score):
    """A spline of mgcv's default size for each number, and a factor for each text column."""
    codes, terms = table.copy(), []
    for j, (name, column) in enumerate(table.items(), 1):
        if not pd.api.types.is_numeric_dtype(column):
            codes[name] = pd.factorize(column)[0]
            terms.append(f"factor(X{j})")
        else:
            size = min(column[~held_out].nunique(), 10)
            terms.append(f's(X{j}, bs = "cr", k = {size})' if size > 2 else f"X{j}")
    with TemporaryDirectory() as folder:
        means = Path(folder, "means")
        program = f"""
            suppressMessages(library(mgcv)); table <- data.frame(X, y = drop(y), w = drop(w))
            train <- table[out == 0, ]
            score <- function(fit) {{
              writeBin(as.vector(predict(fit, table[out == 1, ], type = "response")), "{means}"); 0
            }}
            for (threads in 1:2) timed(paste("mgcv bam, discrete, threads", threads), function()
              bam(y ~ {" + ".join(terms)}, {family}, train, w, discrete = TRUE, nthreads = threads),
              score)"""
        timings = run(program, X=codes, y=y, w=weights, out=held_out)
        return [replace(timing, value=score(np.fromfile(means))) for timing in timings]
