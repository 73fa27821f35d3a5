import pytest

from snugpack.core.errors import InputError
from snugpack.webhook.config.settings import parse_settings


def test_a_pools_section_as_people_type_it():
    rules = parse_settings(
        """
        pools:
          label: example.com/pool
          capabilities: {example.com/ssd: LabelPolicyAnuTrue}
          templates:
            gpu: {labels: {example.com/ssd: true}, allocatable: {cpu: 0.5, memory: 1Ki}}
            spare: {}
        """
    ).pools.rules
    assert rules.capabilities["example.com/ssd"].name == "AnyTrue"
    assert rules.templates["gpu"].labels == {"example.com/ssd": "true"}
    assert rules.templates["gpu"].shapes == ({"cpu": 500, "memory": 1024},)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pools: {capabilities: {ssd: Most}}", "capabilities.ssd: unknown label policy 'Most'; use AnyTrue"),
        ("pools: {capabilities: {a b: AnyTrue}}", "'a b' is not a label key"),
        ("pools: {label: a=b}", "label: 'a=b' is not a label key"),
        ("pools: {templates: {a/b: {}}}", "templates: 'a/b' is not a label value"),
        ("pools: {templates: {gpu: {allocatable: {cpu: lots}}}}", "templates.gpu.allocatable: cpu: 'lots'"),
        ("pools: {templates: {gpu: {alocatable: {}}}}", "pools.templates.gpu.alocatable: .* 'allocatable'"),
        ("pools: {templates: {gpu: {taints: [{key: a, effect: No}]}}}", "templates.gpu.taints: .*NoSchedule"),
        ("admission: {scheduler: {name: My Scheduler}}", "name: 'My Scheduler' must be lowercase"),
    ],
)
def test_an_error_names_the_key(text, message):
    with pytest.raises(InputError, match=message):
        parse_settings(text)
