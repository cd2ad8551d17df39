@pytest.mark.parametrize(
    "key",
    [
        lambda i: f"customer-account-{i * i:012}",
        lambda i: hashlib.md5(str(i).encode()).hexdigest(),
        lambda i: f"{'az'[i % 50 == 0]}/{i}",
    ],
    ids=["thinning", "hex", "lopsided"],
)
def test_the_estimate_holds_for_keys_of_any_shape(ferry, target, key):
    table = target.table().create().put([cell(key(i), "f:q", OLD + i % 4, "v") for i in range(12_000)])
    estimate = ferry.run("doctor", table).summary["estimate"]
    assert 6_000 < estimate["rows"] < 24_000 and not estimate["counted"]
    assert ferry.run("doctor", table, "--since", OLD + 3).summary["estimate"]["rows"] < estimate["rows"] / 2


def test_a_small_selection_is_counted_and_a_cap_sets_the_time(ferry, table):
    estimate = ferry.run(
        "doctor", table, "--stop-row", CELLS[20].row.decode(), "--max-rate", "1rows"
    ).summary["estimate"]
    rows = {each.row for each in CELLS[:20]}
    assert (estimate["counted"], estimate["cells"], estimate["rows"]) == (True, 20, len(rows))
    assert estimate["seconds"] == pytest.approx(len(rows), rel=0.01)


def test_a_missing_source_is_refused(ferry, target):
    assert "does not exist" in ferry.run("doctor", target.table(), expect=2).stderr
