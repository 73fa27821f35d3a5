import pytest

from snugpack.core.errors import InputError
from snugpack.webhook.config.file import ConfigFile
from snugpack.webhook.config.settings import Settings, parse_settings


@pytest.mark.parametrize("text", ["", "# nothing yet", "version: 1\npacking: {}\npools:\n"])
def test_every_key_is_optional(text):
    assert parse_settings(text) == Settings()


def test_a_pool_overrides_only_what_it_names():
    text = "packing: {headroom: {cpu: 10%}, pools: {batch: {replicaSafety: off}}}"
    batch = parse_settings(text).packing.of_pool("batch")
    assert (batch.replica_safety, batch.headroom) == ("off", {"cpu": "10%"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pakcing: {}", "pakcing: unknown key 'pakcing'; did you mean 'packing'"),
        (
            "packing: {pools: {gpu: {headrom: {}}}}",
            r"packing\.pools\.gpu\.headrom: .* did you mean 'headroom'",
        ),
        ("mode: shadows", "mode: unknown value 'shadows'; did you mean 'shadow'"),
        ("packing: {policy: tetris}", "unknown policy 'tetris'; use snugpack"),
        ("packing: {headroom: {cpu: 120%}}", r"headroom\.cpu: '120%'"),
        ("packing: {tinyPodSkew: 0}", r"packing\.tinyPodSkew"),
        ("version: 2", "reads version 1, not 2"),
        ("mode: shadow\n---\nmode: enforce", "line 3: a config is one YAML document"),
    ],
)
def test_an_error_names_the_key(text, message):
    with pytest.raises(InputError, match=message):
        parse_settings(text)


def test_a_bad_or_half_written_edit_keeps_the_last_good_settings(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("mode: shadow")
    config = ConfigFile(path)
    path.write_text("")
    assert not config.reload()
    path.write_text("mood: enforce")
    with pytest.raises(InputError, match=r"config\.yaml: mood"):
        config.reload()
    assert config.settings.shadow
    path.write_text("mode: enforce")
    assert config.reload()
    assert not config.settings.shadow
