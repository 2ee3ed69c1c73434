"""Fit the polynomials of the elementary functions, and write include/weft/cpu/simd/coefficients.hpp.

Usage: .deps/tools/bin/python tools/fit_coefficients.py. `./dev format` sets up that Python and clang-format.
"""

import re
import subprocess
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from mpmath import (
    acos,
    asin,
    atan,
    atanh,
    cbrt,
    cos,
    cosh,
    cot,
    coth,
    digamma,
    erf,
    erfc,
    erfinv,
    exp,
    expm1,
    findroot,
    log,
    log1p,
    loggamma,
    mp,
    mpf,
    pi,
    polyval,
    sin,
    sinh,
    sqrt,
    tanh,
    taylor,
    workprec,
)

from minimax import Function, Real, minimax

HEADER = Path(__file__).resolve().parents[1] / "include/weft/cpu/simd/coefficients.hpp"


def nearest_float(x: Real) -> Real:
    return mpf(float(np.float32(float(x))))


def decimals(values: Iterable[Real], single: bool = True) -> str:
    return (
        "{"
        + ", ".join(f"{float(str(np.float32(float(x))))}f" if single else repr(float(x)) for x in values)
        + "}"
    )


def atanh_series(z: Real) -> Real:
    return (2 * atanh(sqrt(z)) / sqrt(z) - 2) / z


def fit_for(
    single: bool,
    name: str,
    comment: str,
    function: Function,
    weight: Function,
    span: tuple[Real, Real],
    terms: tuple[int, int],
) -> Iterator[str]:
    """`terms` is for float, then double; 0 leaves the polynomial out."""
    if count := terms[0 if single else 1]:
        if single or not terms[0]:
            yield f"// {comment}"
        values = decimals(minimax(function, weight, *span, count), single)
        yield f"static constexpr std::array {name}{values};"


def polynomials(single: bool) -> Iterator[str]:
    fit = partial(fit_for, single)
    h = log(2) / 2 * 1.002
    angles = (0, (pi / 4 * 1.01) ** 2)
    shift, top = (2, mpf(10.125)) if single else (4, mpf(27.5))

    def scaled_erfc(u: Real) -> Real:
        t = (u + 1) / 2
        a = shift * t / (1 - t)
        return ((1 + 2 * a) * erfc(a) * exp(a * a) - 1) / t

    log_series = (lambda x: (log1p(x) - x) / x**2, lambda x: x * x / log1p(x))
    yield from fit(
        "exp",
        "exp(r) = 1 + r P(r), |r| <= ln(2) / 2",
        lambda r: expm1(r) / r,
        lambda r: r / exp(r),
        (-h, h),
        (5, 11),
    )
    yield from fit(
        "expm1",
        "expm1(r) = r + r^2 P(r), |r| <= ln(2) / 2",
        lambda r: (expm1(r) - r) / r**2,
        lambda r: r * r / expm1(r),
        (-h, h),
        (5, 11),
    )
    yield from fit(
        "coth",
        "r coth(r) = 1 + z P(z), z = r^2, |r| <= ln(2) / 4",
        lambda z: (sqrt(z) * coth(sqrt(z)) - 1) / z,
        lambda z: z,
        (0, h * h / 4),
        (2, 5),
    )
    yield from fit(
        "half_coth",
        "r coth(r / 2) = 2 + z P(z), z = r^2, |r| <= ln(2) / 2",
        lambda z: (sqrt(z) * coth(sqrt(z) / 2) - 2) / z,
        lambda z: z,
        (0, h * h),
        (2, 5),
    )
    yield from fit("log", "log(1 + f) = f + f^2 P(f), -1/4 <= f <= 1/2", *log_series, (-0.25, 0.5), (8, 0))
    yield from fit("softplus", "log(1 + t) = t + t^2 P(t), 0 <= t <= 1", *log_series, (0, 1), (9, 0))
    yield from fit(
        "log",
        "2 atanh(s) = 2 s + s z P(z), z = s^2, |s| <= 1/5",
        atanh_series,
        lambda z: z / 2,
        (0, 0.04),
        (0, 7),
    )
    yield from fit("softplus", "The same for |s| <= 1/3", atanh_series, lambda z: z / 2, (0, 1 / 9), (0, 10))
    yield from fit(
        "pow",
        "2 atanh(s) = 2 s + s^3 (2/3 + z P(z)), z = s^2, |s| <= 1/5",
        lambda z: (atanh_series(z) - mpf(2) / 3) / z,
        lambda z: z * z / 2,
        (0, 0.04),
        (3, 8),
    )
    yield from fit(
        "sin",
        "sin(r) = r + r z P(z), z = r^2, |r| <= 1.01 pi / 4",
        lambda z: (sin(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z,
        angles,
        (3, 6),
    )
    yield from fit(
        "cos",
        "cos(r) = 1 + z P(z), likewise",
        lambda z: (cos(sqrt(z)) - 1) / z,
        lambda z: z / cos(sqrt(z)),
        angles,
        (4, 7),
    )
    yield from fit(
        "atan",
        "atan(t) = t + t z P(z), z = t^2 <= 1",
        lambda z: (atan(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z,
        (0, 1),
        (8, 20),
    )
    yield from fit(
        "atan_near",
        "The same for |t| <= tan(pi / 8)",
        lambda z: (atan(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z,
        (0, 0.1716),
        (0, 10),
    )
    yield from fit(
        "acos",
        "acos(a) = sqrt(1 - a) (pi / 2 + a P(a)), 0 <= a <= 1",
        lambda a: (acos(a) / sqrt(1 - a) - pi / 2) / a,
        lambda a: a,
        (0, 1),
        (7, 0),
    )
    yield from fit(
        "cot",
        "r cot(r) = 1 + z P(z), z = r^2, |r| <= 1.01 pi / 4",
        lambda z: (sqrt(z) * cot(sqrt(z)) - 1) / z,
        lambda z: z,
        angles,
        (4, 9),
    )
    yield from fit(
        "asin",
        "asin(s) = s + s z P(z), z = s^2 <= 1/4",
        lambda z: (asin(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z,
        (0, 0.25),
        (5, 12),
    )
    yield from fit(
        "sinh",
        "sinh(r) = r + r z P(z), z = r^2, |r| <= ln(2) / 2",
        lambda z: (sinh(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z,
        (0, h * h),
        (3, 5),
    )
    yield from fit(
        "cosh",
        "cosh(r) = 1 + z P(z), likewise",
        lambda z: (cosh(sqrt(z)) - 1) / z,
        lambda z: z,
        (0, h * h),
        (3, 5),
    )
    yield from fit(
        "inverse_cbrt",
        "1 / cbrt(m) is roughly P(m), 3/4 <= m <= 3/2",
        lambda m: 1 / cbrt(m),
        cbrt,
        (0.75, 1.5),
        (6, 6),
    )
    yield from fit(
        "erf_near",
        "erf(a) = a + a P(a^2), a <= 1",
        lambda z: erf(sqrt(z)) / sqrt(z) - 1,
        lambda _: 1,
        (0, 1),
        (7, 12),
    )
    yield from fit(
        "erf_far",
        "erfc(a) = exp(P(a - 1)), 1 <= a <= 4 (6 for double)",
        lambda d: log(erfc(d + 1)),
        lambda d: erfc(d + 1),
        (0, 3 if single else 5),
        (7, 18),
    )
    yield from fit(
        "erfc",
        "(1 + 2 a) exp(a^2) erfc(a) = 1 + t P(2 t - 1), t = a / (a + 2), a <= 10.125 (double: a + 4, 27.5)",
        scaled_erfc,
        lambda u: (u + 1) / 2,
        (-1, 2 * top / (top + shift) - 1),
        (9, 21),
    )


def scaled_tail(s: Real) -> Real:
    """exp(s^2 / 2) ndtr(-s)"""
    return exp(s * s / 2) * erfc(s / sqrt(2)) / 2


def normal_polynomials(single: bool) -> Iterator[str]:
    fit = partial(fit_for, single)
    shift, reach = (3, mpf(5)) if single else (5, mpf(6.25))

    def excess(u: Real) -> Real:
        t = (u + 1) / 2
        s = shift * t / (1 - t)
        return (2 * (1 + s) * scaled_tail(s) - 1) / t

    def central(v: Real) -> Real:
        a = sqrt(-expm1(-v - reach / 2))
        return erfinv(a) / a

    def far(u: Real) -> Real:
        product = exp(-1 / u**2)
        c = product / (1 + sqrt(1 - product))
        return u * findroot(lambda s: log(erfc(s / sqrt(2)) / c), sqrt(2) / u)

    middle = (-reach / 2, reach / 2)
    yield from fit(
        "normal_tail",
        "2 (1 + s) exp(s^2 / 2) ndtr(-s) = 1 + t P(2 t - 1), t = s / (s + 3) (double: s + 5), s >= 0",
        excess,
        lambda u: (u + 1) / 2,
        (-1, 1),
        (10, 23),
    )
    yield from fit(
        "erfinv",
        "erfinv(a) = a P(w - 2.5), w = -log(1 - a^2) <= 5 (double: w - 3.125, 6.25)",
        central,
        lambda v: 1 / central(v),
        middle,
        (10, 24),
    )
    yield from fit(
        "ndtri",
        "The same times sqrt(2)",
        lambda v: sqrt(2) * central(v),
        lambda v: 1 / central(v),
        middle,
        (10, 24),
    )
    yield from fit(
        "ndtri_far",
        "sqrt(2) erfinv(a) is roughly P(u) / u, u = 1 / sqrt(w), for greater w",
        far,
        lambda _: 1,
        (1 / sqrt(104 if single else 745), 1 / sqrt(reach)),
        (5, 5),
    )


def gamma_polynomials(single: bool) -> Iterator[str]:
    fit = partial(fit_for, single)
    root = findroot(digamma, 1.5)

    def stirling(z: Real) -> Real:
        x = 1 / sqrt(z)
        return (loggamma(x) - (x - 0.5) * log(x) + x - log(2 * pi) / 2) * x

    def digamma_far(z: Real) -> Real:
        x = 1 / sqrt(z)
        return (log(x) - 1 / (2 * x) - digamma(x)) / z

    yield from fit(
        "lgamma_near_1",
        "lgamma(1 + d) = d (d - 1) P(d), |d| <= 1/2",
        lambda d: loggamma(1 + d) / (d * (d - 1)),
        lambda _: 1,
        (-0.5, 0.5),
        (12, 27),
    )
    yield from fit(
        "lgamma_near_2",
        "lgamma(2 + d) = d (d + 1) P(d), likewise",
        lambda d: loggamma(2 + d) / (d * (d + 1)),
        lambda _: 1,
        (-0.5, 0.5),
        (8, 18),
    )
    yield from fit(
        "lgamma_far",
        "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(z) / x, z = 1 / x^2, x >= 8",
        stirling,
        sqrt,
        (0, 1 / 64),
        (2, 6),
    )
    yield from fit(
        "digamma_near_2",
        "digamma(y) = (y - digamma_root) P(y - 2) / y, 1 <= y <= 3",
        lambda d: digamma(2 + d) * (2 + d) / (2 + d - root),
        lambda _: 1,
        (-1, 1),
        (10, 21),
    )
    yield from fit(
        "digamma_far",
        "digamma(x) = log(x) - 1 / (2 x) - z P(z), z = 1 / x^2, x >= 8",
        digamma_far,
        lambda z: z,
        (0, 1 / 64),
        (2, 6),
    )
    yield from fit(
        "cot_pi",
        "pi cot(pi d) = (1 - 4 z) (1 + z P(z)) / d, z = d^2 <= 1/4",
        lambda z: (pi * sqrt(z) * cot(pi * sqrt(z)) / (1 - 4 * z) - 1) / z,
        lambda z: z,
        (0, 0.25),
        (6, 14),
    )


def constants(single: bool) -> Iterator[str]:
    def split(
        name: str, comment: str, value: Real, float_bits: list[int], double_bits: list[int]
    ) -> Iterator[str]:
        parts = []
        for bits in float_bits if single else double_bits:
            with workprec(bits):
                part = +value
            value -= part
            parts.append(re.sub(r"\.?0*p", "p", float(part).hex()) + ("f" if single else ""))
        if single:
            yield f"// {comment}"
        yield f"static constexpr std::array {name}{{{', '.join(parts)}}};"

    exact = (
        "Constants as sums. The leading parts end in zeros, so that their multiples are exact without an FMA."
    )
    yield from split("ln2", exact, log(2), [15, 24], [40, 53])
    yield from split(
        "half_pi",
        "For multiples below 2^12 (2^20 for double).",
        pi / 2,
        [12, 12, 12, 12, 24],
        [33, 33, 33, 53],
    )
    yield from split(
        "half_pi_fused", "Full-width parts, for targets with an FMA.", pi / 2, [24] * 3, [53] * 3
    )
    yield from split(
        "digamma_root", "The positive zero of digamma.", findroot(digamma, 1.5), [24] * 2, [53] * 2
    )
    yield from split("two_thirds", "The cubic term of 2 atanh(s).", mpf(2) / 3, [24] * 2, [53] * 2)


def coefficients(single: bool) -> str:
    opening = f"template <>\nstruct Coefficients<{'float' if single else 'double'}> {{"
    fits = [*polynomials(single), *normal_polynomials(single), *gamma_polynomials(single)]
    return "\n".join([opening, *fits, "", *constants(single), "};"])


def table(name: str, columns: list[list[Real]]) -> str:
    rows = ", ".join(map(decimals, zip(*columns, strict=True)))
    terms, lanes = len(columns[0]), len(columns)
    return f"alignas({min(4 * lanes, 64)}) inline constexpr float {name}[{terms}][{lanes}] = {{{rows}}};"


def erf_table(lanes: int, steps: float, terms: int) -> str:
    def column(i: int) -> list[Real]:
        if i == 0:
            return [0, *minimax(lambda d: erf(d / steps) / d, lambda _: 1, 0, 0.5, terms - 1)]
        if i == 15:
            return [1] + [0] * (terms - 1)
        return minimax(lambda d: erf((i + d) / steps), lambda d: 1 / erf((i + d) / steps), -0.5, 0.5, terms)

    return f"inline constexpr float erf_steps = {steps}f;\n" + table(
        "erf_table", [column(i) for i in range(lanes)]
    )


def normal_tail_table(step: float = 0.1875) -> str:
    def column(i: int) -> list[Real]:
        def tail(d: Real) -> Real:
            return erfc((i * step + d) / sqrt(2)) / 2

        return minimax(tail, lambda d: 1 / tail(d), -0.501 * step, 0.501 * step, 7)

    return f"inline constexpr float normal_tail_step = {step}f;\n" + table(
        "normal_tail_table", [column(i) for i in range(32)]
    )


def tanh_interval(i: int) -> tuple[Real, list[Real]]:
    """An interval's centre, and its polynomial about that centre."""
    low, high = ((mpf(2) ** (k // 4 - 1) * (1 + mpf(k % 4) / 4) - 0.5) / 0.75 for k in (i, i + 1))
    middle = nearest_float((low + high) / 2)
    if i == 0:
        return 0, [0, 1, *minimax(lambda d: (tanh(d) - d) / d**2, lambda d: d, 0, high, 4)]
    if i == 15:
        return middle, [1, 0, 0, 0, 0, 0]
    descending = minimax(lambda d: tanh(middle + d), lambda _: 1, low - middle, high - middle, 6)[::-1]

    def rounding_error(centre: Real) -> Real:
        value = polyval(descending, centre - middle)
        return abs(value - nearest_float(value))

    centre = min((nearest_float(middle + k * (high - low) / 400) for k in range(-40, 41)), key=rounding_error)
    return centre, taylor(lambda d: polyval(descending, d + centre - middle), 0, 5)


def main() -> None:
    mp.dps = 60
    centres, columns = zip(*(tanh_interval((lane + 8) % 16) for lane in range(16)), strict=True)
    source = f"""#pragma once

#include <array>

#include <weft/cpu/simd/batch.hpp>

namespace weft::detail::inline WEFT_ISA::simd {{

// Polynomials P, lowest power first. Each is a minimax fit (Remez exchange at 60 digits, then rounded)
// weighted by its effect on the relative error of the function that uses it.
template <class T>
struct Coefficients;

{coefficients(single=True)}

{coefficients(single=False)}

// erf((i + d) / steps) = sum over k of table[k][i] d^k, for |d| <= 1/2. A row fills one register.
#if WEFT_AVX512
{erf_table(lanes=16, steps=3.75, terms=6)}
#elif defined(__AVX2__)
{erf_table(lanes=8, steps=1.75, terms=8)}
#endif

#if WEFT_AVX512
// tanh(centres[i] + d) = sum over k of table[k][i] d^k. Interval i holds the a for which 0.75 a + 0.5 has i
// in its bits 21 to 24: four intervals to each doubling, up to a = 9. Each centre is chosen so that its tanh
// is nearly a float.
alignas(64) inline constexpr float tanh_centres[16] = {decimals(centres)};
{table("tanh_table", list(columns))}

// erfc((i step + d) / sqrt(2)) / 2 = sum over k of table[k][i] d^k, for |d| <= step / 2.
{normal_tail_table()}
#endif

}}  // namespace weft::detail::inline WEFT_ISA::simd
"""
    formatter = ["clang-format-19", f"--assume-filename={HEADER}"]
    HEADER.write_text(subprocess.check_output(formatter, input=source, text=True))


if __name__ == "__main__":
    main()
