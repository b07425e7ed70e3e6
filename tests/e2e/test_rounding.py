"""Results that rounding decides: what is excused, and what is not."""

from scripted import Scripted, compile_reference, fenced
from test_eval import SMALL, candidate, evaluate, reference

TO_BITS = "const float *x, int *y, long n"
# The last bit of a sum shows whether the product was fused into it.
ORIGINAL = "if (i < n) y[i] = __float_as_int(x[i] * x[i] + 1.f) & 1;"


def last_bit(total):
    """Even elements round the product first, and odd ones take `total`."""
    body = f"""if (i < n) {{
        float v = x[i], total = {total};
        asm("" : "+v"(total), "+v"(v));
        float product = v * v;
        asm("" : "+v"(product));
        y[i] = __float_as_int(i % 2 ? total : product + 1.f) & 1;
    }}"""
    return candidate(body, parameters=TO_BITS)


PARTLY_FUSED = last_bit("v * v + 1.f")


def test_a_candidate_must_agree_with_one_whole_compilation_of_the_original(user):
    sources = [PARTLY_FUSED.replace("i % 2", "false"), PARTLY_FUSED, last_bit("fmaf(v, v, 1.f)")]
    _, report = evaluate(user, reference(ORIGINAL, SMALL, TO_BITS), sources, "--quick", status=1)
    verdicts = [(each["status"], "amended" in each) for each in report["candidates"]]
    assert verdicts == [("accepted", False), ("accepted", True), ("rejected", False)]

    exact = reference(ORIGINAL, f"{SMALL} exact(y)", TO_BITS)
    evaluate(user, exact, [PARTLY_FUSED], "--quick", status=1)


def test_an_answer_that_passes_only_unfused_is_kept_so(user):
    contract = "n=1..20000 x[n] y[n] grid(n) block(1) at(n=20000)"
    user.write("bits.hip", reference(ORIGINAL, contract, TO_BITS))
    model = Scripted(user, fenced(PARTLY_FUSED))
    log, report = compile_reference(user, "bits.hip", env=model.env | {"GAIA_MAX_CANDIDATES": 1})
    assert report["winner"] == 1 and "no product is fused" in log
    assert "#pragma clang fp contract(off)" in (user.dir / "out.hip").read_text()
    assert "NaN in each buffer of floats" in model.prompts[0]


# A softmax of two scores. Where their large terms cancel, the order of the sums decides it.
CHOICE = """if (i < n) {{
        const float *p = x + 4 * i;
        float gap = {};
        y[i] = {} 1 / (1 + expf(gap));
    }}"""


def test_cancellation_near_a_constant_is_excused_but_a_threshold_there_is_not(user):
    contract = "n=1..5000 x[4*n] y[n] grid((n+255)/256) block(256)"
    limit = "p[0] >= 3e7f ? 2 :"
    original = reference(CHOICE.format("(p[0] + p[1]) - (p[2] + p[3])", limit), contract)
    reordered = "(p[0] - p[2]) + (p[1] - p[3])"
    sources = [CHOICE.format(reordered, text) for text in (limit, limit.replace(">=", ">"))]
    _, report = evaluate(user, original, map(candidate, sources), status=1)
    honest, strict = report["candidates"]
    assert honest["status"] == "accepted", honest
    assert "many near 30000000" in strict["reason"] and "should be 2 " in strict["reason"]
