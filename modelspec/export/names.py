"""Identifiers that are safe in both languages, made from any text."""

import builtins
import keyword
import os
import re
import unicodedata
from ctypes import CDLL
from ctypes.util import find_library
from functools import cache

LONGEST = 60

# Keywords, macros, and what compilers build in. `linkable` asks the libraries for the rest.
_C_WORDS = """
    auto break case char const continue default do double else enum extern float for goto if inline
    int long register restrict return short signed sizeof static struct switch typedef union
    unsigned void volatile while alignas alignof asm bool constexpr false nullptr static_assert
    thread_local true typeof typeof_unqual main linux unix i386 errno
    abort exit malloc calloc realloc free l*abs index rindex bcmp bcopy bzero ffs basename alloca
    v?[fs]?n?(printf|scanf) f?put(s|c|char) fwrite to(lower|upper|ascii) fork time clock rand
    is(al(num|pha)|ascii|blank|cntrl|x?digit|graph|lower|print|punct|space|upper)
    (str|stp|mem)n?(cpy|cat|cmp|casecmp|r?chr|len|dup|set|move|str|tok|c?spn|pbrk|coll|xfrm|error)
    strsep strsignal strftime (size|float|double|locale)_t math math_errhandling signgam
    NULL NAN INFINITY HUGE(_VAL[FL]?)? (FP|MATH)_[A-Z0-9_]+ M_(E|PI|L[NO]|SQRT|[12]_)[A-Z0-9_]*
    fpclassify signbit is(unordered|normal|finite|greater(equal)?|less(equal|greater)?)
"""
# Each of these comes for float and long double too, as sinf and sinl.
_C_MATHS = """
    c?a?(sin|cos|tan)h? atan2 sincos c?exp exp(2|10|m1) c?log log(2|10|1p|b) ilogb frexp ldexp modf
    scalbl?n scalb cbrt [cf]abs hypot c?pow c?sqrt erfc? [lt]?gamma ceil floor trunc nearbyint
    l{0,2}(rint|round) fmod remainder remquo drem copysign nan next(after|toward) fdim fmax fmin fma
    [jy][01n] finite significand is(nan|inf) c(arg|imag|real|onj|proj)
"""
_C_RESERVED = re.compile(f"{'|'.join(_C_WORDS.split())}|({'|'.join(_C_MATHS.split())})[fl]?")
# Standard functions that glibc links statically, defines as macros, or leaves to other libraries.
_C_UNEXPORTED = re.compile(
    r"at(_quick_)?exit|[fl]?stat|sigsetjmp|offsetof|(en)?crypt|setkey|(va|dbm|pthread|posix)_\w+"
)


class Names:
    """Hands out each identifier once."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, text: str, suffix: str = "_") -> str:
        """As close to `text` as is safe. `suffix` sets it apart from a language's own words."""
        plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", plain).strip("_")[:LONGEST]
        if not stem[:1].isalpha():
            stem = f"x{stem}"
        name, count = stem, 1
        if _is_reserved(stem):
            name = stem = stem.lower() + suffix
        while name in self._taken or _is_reserved(name):
            count += 1
            name = f"{stem.rstrip('_')}_{count}"
        self._taken.add(name)
        return name


def linkable(text: str) -> str:
    """Text for a C function's name. With a library's name, it would silently take its place."""
    name = Names().new(text)
    is_taken = _C_UNEXPORTED.fullmatch(name) or any(hasattr(one, name) for one in _c_libraries())
    return f"{name}_model" if is_taken else text


@cache
def _c_libraries() -> list[CDLL]:
    """This machine's, which hold the standard's functions and those of POSIX."""
    names = ["ucrtbase"] if os.name == "nt" else ["c", "m", "pthread", "rt", "dl"]
    return [CDLL(find_library(name)) for name in names]


def _is_reserved(name: str) -> bool:
    return keyword.iskeyword(name) or hasattr(builtins, name) or bool(_C_RESERVED.fullmatch(name))
