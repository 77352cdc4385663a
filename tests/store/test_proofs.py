import hashlib
from base64 import b64decode

import nacl.signing
import pytest

from kithmesh.base.errors import Invalid, Malformed, NotFound
from kithmesh.store import Draft
from kithmesh.store.log import check_consistency, check_inclusion, verifier_key

from .. import oracle
from ..helpers import A, B, copy, flip, own, public_data


def passes(check, *arguments):
    try:
        check(*arguments)
    except Malformed:
        return False
    return True


def test_all_rfc6962_vectors(sha_path):
    def hashes(vector):
        return [b64decode(item or "") for item in vector["proof"] or ()]

    def field(vector, name):
        return b64decode(vector[name] or "")

    inclusion = public_data("rfc6962-inclusion.jsonl")
    consistency = public_data("rfc6962-consistency.jsonl")
    assert len(inclusion) + len(consistency) == 196
    for v in inclusion:
        arguments = field(v, "root"), v["treeSize"], v["leafIdx"], field(v, "leafHash"), hashes(v)
        assert passes(check_inclusion, *arguments) != v["wantErr"], v
    for v in consistency:
        arguments = field(v, "root1"), v["size1"], field(v, "root2"), v["size2"], hashes(v)
        assert passes(check_consistency, *arguments) != v["wantErr"], v


def damaged(proof):
    yield [*proof, A]
    for n in range(len(proof)):
        yield proof[:n] + proof[n + 1 :]
        yield [*proof[:n], flip(proof[n], 0), *proof[n + 1 :]]


async def test_every_proof_of_a_growing_log_and_no_damaged_one(create):
    logs, leaves, roots = create(), [], [None]
    for size in range(1, 41):
        root = (await logs.append(Draft(A, [b"%d" % size]))).root
        leaves.append(oracle.leaf(A, size - 1, True, b"%d" % size))
        roots.append(root)
        assert root == oracle.root(leaves)
        for index in range(size):
            proof = list(logs.prove_inclusion(logs.own, index).proof)
            assert proof == oracle.inclusion(index, leaves)
            check_inclusion(root, size, index, leaves[index], proof)
            assert not any(
                passes(check_inclusion, root, size, index, leaves[index], p) for p in damaged(proof)
            )
            old = index + 1
            _, proof = logs.prove_consistency(logs.own, old)
            assert proof == oracle.consistency(old, leaves)
            check_consistency(roots[old], old, root, size, proof)
            assert not any(
                passes(check_consistency, roots[old], old, root, size, p) for p in damaged(proof)
            )
            assert not passes(check_consistency, A, old, root, size, proof)


async def test_a_partial_holder_proves_what_it_holds_and_says_what_it_cannot(create):
    alice, bob = create(), create()
    await alice.append(Draft(B, [b"x"] * 37), Draft(A, [b"for bob"]), Draft(B, [b"x"] * 20))
    await copy(alice, bob, own(alice))
    assert bob.prove_inclusion(alice.own, 37) == alice.prove_inclusion(alice.own, 37)
    assert bob.prove_consistency(alice.own, 38) == alice.prove_consistency(alice.own, 38)
    for index in (3, 58, 1 << 70):
        with pytest.raises(NotFound):
            bob.prove_inclusion(alice.own, index)
    with pytest.raises(NotFound):
        bob.prove_consistency(alice.own, 3)
    with pytest.raises(Invalid):
        bob.prove_consistency(alice.own, 59)


async def test_a_checkpoint_is_a_signed_note_by_the_c2sp_rules(create):
    logs = create()
    checkpoint = await logs.append(Draft(A, [b"a", b"b", b"c"]))
    text, signatures = checkpoint.note().rsplit("\n\n", 1)
    origin, size, root = text.split("\n")
    dash, name, signature = signatures.removesuffix("\n").split(" ")
    key_name, key_id, key = verifier_key(logs.own).split("+", 2)
    assert (dash, name, key_name, size, b64decode(root)) == (
        "\u2014",
        origin,
        origin,
        "3",
        checkpoint.root,
    )
    assert b64decode(key) == b"\1" + logs.own
    expected_id = hashlib.sha256(name.encode() + b"\n" + b64decode(key)).digest()[:4]
    assert b64decode(signature)[:4] == expected_id == bytes.fromhex(key_id)
    nacl.signing.VerifyKey(logs.own).verify(text.encode() + b"\n", b64decode(signature)[4:])
