"""`gaia mcp`, as a client sees it on the wire."""

import json

from scripted import GOOD, QUICK, REFERENCE


def talk(user, *messages):
    lines = [each if isinstance(each, str) else json.dumps(each) for each in messages]
    output = user.gaia("mcp", "--gpu=MI210", stdin="\n".join(lines), env=QUICK).stdout
    return [json.loads(line) for line in output.splitlines()]


def request(method, number=1, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def call(name="evaluate_candidate", **arguments):
    return request("tools/call", name=name, arguments={"reference": "affine.hip", **arguments})


def test_an_agent_learns_the_problem_and_has_candidates_judged(user):
    user.write("affine.hip", REFERENCE)
    user.write("good.hip", GOOD)
    hello, listed, *results = talk(
        user,
        request("initialize", "first", protocolVersion="2025-06-18"),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        request("tools/list"),
        call("describe_kernel"),
        call(source=GOOD.replace("+ 1;\n}", "+ 7;\n}"), quick=True),
        call(candidate="good.hip"),
    )
    assert (hello["id"], hello["result"]["protocolVersion"]) == ("first", "2025-06-18")
    assert all(
        "reference" in each["inputSchema"]["properties"] for each in listed["result"]["tools"]
    )
    assert not any(each["result"]["isError"] for each in results)
    problem, wrong, good = (each["result"]["content"][0]["text"] for each in results)
    assert "gaia_launch(const float *x" in problem and "`y`: within" in problem
    assert "never sent" not in problem
    assert wrong.startswith("Rejected at the correctness stage") and "should be" in wrong
    assert good.startswith("Admitted.") and "(simulated)" in good


def test_bad_messages_get_errors_and_the_server_goes_on(user):
    *faults, batch = talk(
        user, "{", "[]", request("server/discover"), call("other"), [request("ping", 7)]
    )
    assert [each["error"]["code"] for each in faults] == [-32700, -32600, -32601, -32602]
    assert batch == [{"jsonrpc": "2.0", "id": 7, "result": {}}]

    calls = {
        "does not exist": call(source=GOOD),
        "give one of": call(),
        "must be a boolean": call(source=GOOD, quick="yes"),
        "no argument called 'file'": call(file="good.hip"),
    }
    for message, reply in zip(calls, talk(user, *calls.values()), strict=True):
        assert reply["result"]["isError"] and message in reply["result"]["content"][0]["text"]
