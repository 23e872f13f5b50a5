"""The alert rules under promtool, and the dashboard's and the manual's queries under Prometheus."""
import json
import re

import pytest
import yaml

from deployment import agent, eventually, output_of, prometheus, tool
from harness import KIB, ROOT, running, workload
from huge_pages import needs_2m_pages

RULES = ROOT / "tools/deploy/monitoring/alerts.yml"
DASHBOARD = json.loads((ROOT / "tools/deploy/monitoring/dashboard.json").read_text())
ALL_RULES = [rule for group in yaml.safe_load(RULES.read_text())["groups"]
             for rule in group["rules"]]
MANUAL = (ROOT / "docs/metrics.md").read_text()


def ratio(values, service="redis.service"):
    container = f'container="{service}",' if "." not in service else ""
    return {f'pgbpf_huge_page_ratio{{comm="redis",{container}service="{service}"}}': values}


def gain(action, saved, busy=60):
    """`saved` and `busy` are seconds a minute."""
    name = f'pgbpf_service_gain_cpu_seconds_total{{service="db",action="{action}",bound='
    time = 'pgbpf_service_cpu_seconds_total{service="db",kernel_work='
    return {name + '"low"}': f"0+{saved}x200", name + '"high"}': "0+30x200",
            time + '"none"}': f"0+{busy / 2}x200", time + '"zeroing"}': f"0+{busy / 2}x200"}


def intervals(ends=None, seconds=60):
    return {"pgbpf_start_time_seconds{}": "0x200", "pgbpf_interval_seconds{}": f"{seconds}x200",
            **({"pgbpf_last_interval_timestamp_seconds{}": ends} if ends else {})}


def losses(each):
    return {"pgbpf_samples_total{}": "0+1000x200",
            'pgbpf_lost_samples_total{reason="map-full"}': f"0+{each}x200",
            'pgbpf_lost_samples_total{reason="ring-full"}': f"0+{each}x200"}


def snapshots(failed="0x200", dropped="0x200"):
    return {"pgbpf_snapshot_failures_total{}": failed, "pgbpf_dropped_intervals_total{}": dropped}


# Series with a value a minute, and the alert that alone fires after three hours.
CASES = {
    "restart": (ratio("0.9x120 _x3 0x80"), "HugePageCoverageLost"),
    "restart long ago": (ratio("0.9x40 0.1x160"), "HugePageCoverageLost"),
    "new container": (ratio("0.9x120", "a" * 12) | ratio("_x123 0x80", "b" * 12),
                      "HugePageCoverageLost"),
    "second container": (ratio("0.9x200", "a" * 12) | ratio("_x123 0x80", "b" * 12), None),
    "other unit": (ratio("0.9x120") | ratio("_x123 0x80", "cache.service"), None),
    "warming up": (ratio("0.9x170 0x7 0.9x30"), None),
    "dip": (ratio("0.9x120 0.6x80"), None),
    "never much": (ratio("0.15x120 0x80"), None),
    "blip": (ratio("0x100 0.9x4 0x100"), None),
    "gone": (ratio("0.9x120"), None),
    "harm": (gain("demote", 6), "HugePagesDoHarm"),
    "slight harm": (gain("demote", 2), None),
    "harm to the idle": (gain("demote", 0.3, busy=1), None),
    "gain": (gain("promote", 4), "HugePageGainAvailable"),
    "slight gain": (gain("promote", 4, busy=600), None),
    "gain of the idle": (gain("promote", 0.6, busy=3), None),
    "down": ({"up{}": "1x120 0x80", "pgbpf_build_info{}": "1x120"}, "AgentDown"),
    "restarted": ({"up{}": "1x177 0x20", "pgbpf_build_info{}": "1x177"}, None),
    "no agent": ({"up{}": "0x200"}, None),
    "stalled": (intervals("0+60x120 7200x80"), "AgentStalled"),
    "no first interval": (intervals(), "AgentStalled"),
    "on time": (intervals("0+60x200"), None),
    "long interval": (intervals("0+60x120 7200x80", seconds=3600), None),
    "losses": (losses(30), "AgentLosesSamples"),
    "few losses": (losses(10), None),
    "full disk": (snapshots(failed="0x170 1+1x30"), "AgentLosesSnapshots"),
    "dropped": (snapshots(dropped="0x175 1x30"), "AgentLosesSnapshots"),
    "mended": (snapshots(failed="0+1x100 100x100"), None),
}


def test_each_alert_fires_when_it_should_and_only_then(tmp_path):
    alerts = {rule["alert"] for rule in ALL_RULES if "alert" in rule}
    assert alerts == {f"Pgbpf{alert}" for _, alert in CASES.values() if alert}
    assert alerts == set(re.findall(r"`(Pgbpf\w+)`", MANUAL))
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [{
        "name": name,
        "interval": "1m",
        "input_series": [{"series": key.replace("{", '{job="pgbpf",instance="web1",'),
                          "values": values} for key, values in inputs.items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname, instance) (ALERTS{alertstate="firing"})',
            "eval_time": "3h",
            "exp_samples": [{"labels": f'{{alertname="Pgbpf{alert}",instance="web1"}}',
                             "value": 1}] if alert else []}],
    } for name, (inputs, alert) in CASES.items()]}))
    output_of(tool("promtool"), "check", "rules", "--lint-fatal", RULES)
    output_of(tool("promtool"), "test", "rules", tmp_path / "tests.yml")


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("monitoring")
    with running(workload("heat.c"), "chase", 256 * KIB, 0, 256 * KIB, "nohuge") as target, \
            agent(scratch, "-F", 1999, "--interval", "500ms", "--listen", 0, "-p",
                  target.pid) as it, prometheus(scratch, it) as asker:
        yield asker


def for_seconds(query):
    """What Grafana would send, with windows that the test's few seconds can fill."""
    query = re.sub(r"offset (\$__range|1h)", "offset 1s", query)
    query = re.sub(r"\$(window|__range)", "5m", query)
    for variable in DASHBOARD["templating"]["list"]:
        query = query.replace(f"${variable['name']}", variable.get("allValue", "$"))
    return query


@needs_2m_pages
def test_each_query_of_the_dashboard_has_an_answer_that_fills_its_legend(ask):
    targets = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
    assert targets
    for target in targets:
        wanted = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
        eventually(lambda: any(wanted <= answer["metric"].keys() and answer["value"][1] != "NaN"
                               for answer in ask("query", query=for_seconds(target["expr"]))))
    found = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)",
                                           for_seconds(variable["query"])).groups()
            found[label] = ask(f"label/{label}/values", **{"match[]": selector})
    assert len(found["instance"]) == 1 and len(found["service"]) == 2  # with "(other)"


@needs_2m_pages
def test_the_manual_and_the_rules_ask_for_what_the_agent_has(ask):
    queries = [for_seconds(query) for query in re.findall(r"```promql\n(.*?)```", MANUAL, re.S)]
    # Between two intervals all rates are 0, and topk has any order.
    eventually(lambda: ask("query", query=f"{queries[-1]} > 0.01"))
    gains, coverage, types = [eventually(lambda: ask("query", query=query)) for query in queries]
    assert float(coverage[0]["value"][1]) == 0
    assert types[0]["metric"] == {"service": gains[0]["metric"]["service"], "type": "struct item"}
    for rule in ALL_RULES:
        for selector in re.findall(r"(?<!:)\bpgbpf_\w+(?:{.*?})?", rule["expr"]):
            assert ask("query", query=selector), selector
    assert {name for name in ask("label/__name__/values") if name.startswith("pgbpf_")} <= set(
        re.findall(r"`(pgbpf_\w+)`", MANUAL))


@needs_2m_pages
def test_a_healthy_agent_alerts_only_to_its_target_s_gain(ask):
    def firing():
        return {rule["alert"] for rule in ALL_RULES if "alert" in rule
                and ask("query", query=re.sub(r"\[(15m|1h)\]", "[5s]", rule["expr"]))}

    eventually(lambda: firing() == {"PgbpfHugePageGainAvailable"})
