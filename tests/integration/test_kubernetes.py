"""The Job's manifest fits Kubernetes' schema, and its pods' command lines copy a table."""

import kubernetes_validate
import pytest
import yaml

from support import ROOT
from support.pairs import numbered_rows

pytestmark = pytest.mark.once


@pytest.fixture
def job():
    return yaml.safe_load((ROOT / "conf/kubernetes-job.yaml").read_text())


def test_the_manifest_fits_the_schema_and_a_typo_would_not(job):
    version = kubernetes_validate.utils.latest_version()
    kubernetes_validate.validate(job, version, strict=True)
    job["spec"]["completionMood"] = job["spec"].pop("completionMode")
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(job, version, strict=True)


def test_the_pods_arguments_copy_a_table(job, ferry, pair):
    pair.source.put(numbered_rows(200))
    shards, [container] = job["spec"]["completions"], job["spec"]["template"]["spec"]["containers"]
    (ferry.home / "job").mkdir()
    (ferry.home / "job/job.conf").write_text(
        f"{ferry.config_file.read_text()}[migration]\nsource={pair.source.url}\ntarget={pair.target.url}\n"
    )
    (ferry.home / "job/plan.json").write_text(ferry.run("plan", pair.source, "--shards", shards).stdout)
    pods = [
        ferry.start(*(w.replace("=/", "=").replace("$(SHARD)", str(index)) for w in container["args"]))
        for index in range(shards)
    ]
    assert sum(pod.wait().summary["written"] for pod in pods) == 200
    pair.assert_equal()
    assert len(list(ferry.home.glob("state/*.state"))) == shards
