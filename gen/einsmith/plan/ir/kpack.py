"""K-packs: two or four neighbouring factors along a summed letter, held in one 32-bit lane for a
dot-product instruction such as pmaddwd, vpdpbusd or sdot."""

from dataclasses import dataclass

from einsmith.model.dtypes import BF16, F16, F32, I8, I16, I32, U8, Dtype

FITS_A_PAIR = (I8, U8, I16)
_OTHER_SIGN: dict[tuple[Dtype, ...], tuple[Dtype, ...]] = {(I8,): (U8,), (U8,): (I8,)}


@dataclass(frozen=True, eq=False)
class KPack(Dtype):
    members: int
    factors: tuple[tuple[Dtype, ...], ...]  # what the first input may hold, and the second
    total: Dtype  # of the sum

    def flipped(self, index: int) -> "KPack | None":
        """The k-pack that reads the bytes of one input with the other sign."""
        other = _OTHER_SIGN.get(self.factors[index], ())
        return _holding((*self.factors[:index], other, *self.factors[index + 1 :]))

    @property
    def swapped(self) -> "KPack":
        """The k-pack for the same inputs in the other order."""
        return _holding(self.factors[::-1]) or self


def _quad(name: str, first: Dtype, second: Dtype) -> KPack:
    return KPack(name, "int", 4, 4, ((first,), (second,)), I32)


PAIR = KPack("pair", "int", 4, 2, (FITS_A_PAIR, FITS_A_PAIR), I32)

# Not a k-pack: one factor that fits 16 bits, for a target whose multiplications widen it to i32.
SHORT = Dtype("short", "int", 4)

# From the most terms at a time.
KPACKS = (
    _quad("quad_ss", I8, I8),
    _quad("quad_su", I8, U8),
    _quad("quad_us", U8, I8),
    _quad("quad_uu", U8, U8),
    PAIR,
    KPack("pair_f16", "int", 4, 2, ((F16,), (F16,)), F32),
    KPack("pair_bf16", "int", 4, 2, ((BF16,), (BF16,)), F32),
)


def _holding(factors: tuple[tuple[Dtype, ...], ...]) -> KPack | None:
    return next((kpack for kpack in KPACKS if kpack.factors == factors), None)
