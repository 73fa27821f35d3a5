import asyncio
import base64

import pytest

from snugpack.render import webhooks
from snugpack.webhook.cluster.api import ApiError
from snugpack.webhook.cluster.names import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from snugpack.webhook.config.certificates import CertificateSettings
from snugpack.webhook.reconciler.certificates import Keeper

SECRETS = "/api/v1/namespaces/default/secrets"
SECRET = f"{SECRETS}/ours"
SETTINGS = CertificateSettings(secret="ours", hosts=("localhost",))


@pytest.fixture(autouse=True)
async def empty_install(plane, api):
    await api.create(SECRETS, {"metadata": {"name": "ours"}})
    paths = MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
    for path, configuration in zip(paths, webhooks(plane.url, plane.cert_dir, "default"), strict=True):
        for webhook in configuration["webhooks"]:
            del webhook["clientConfig"]["caBundle"]
        await api.create(path.removesuffix("/snugpack"), configuration)
    yield
    await api.delete(SECRET)


async def settle(api):
    """Run one keeper until it has nothing to do, and return the Secret's files."""
    keeper = Keeper(api, "default")
    while True:
        try:
            if not await keeper.advance(SETTINGS):
                return {
                    name: base64.b64decode(text) for name, text in (await api.get(SECRET))["data"].items()
                }
        except ApiError as error:
            assert error.status == 409


async def bundles(api, *paths):
    hooks = [hook for path in paths for hook in (await api.get(path))["webhooks"]]
    return {base64.b64decode(hook["clientConfig"]["caBundle"]) for hook in hooks}


async def test_replicas_that_start_together_agree_on_one_authority(api):
    first, *others = await asyncio.gather(*(settle(api) for _ in range(5)))
    assert others == [first] * 4
    assert first["ca.crt"].count(b"BEGIN") == 1
    assert await bundles(api, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS) == {first["ca.crt"]}


async def test_nothing_is_written_while_all_is_well(api):
    await settle(api)
    before = await api.get(SECRET), await api.get(MUTATING_WEBHOOKS)
    api.may_write = lambda: False
    await settle(api)
    api.may_write = lambda: True
    assert (await api.get(SECRET), await api.get(MUTATING_WEBHOOKS)) == before


async def test_an_emptied_secret_keeps_the_pair_still_being_served_trusted(api):
    old = await settle(api)
    await api.patch(SECRET, {"data": None})
    new = await settle(api)
    assert new["tls.key"] != old["tls.key"] and old["ca.crt"] in new["ca.crt"]
    assert await bundles(api, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS) == {new["ca.crt"]}


async def test_a_configuration_that_was_deleted_stays_deleted(api):
    await api.delete(MUTATING_WEBHOOKS)
    files = await settle(api)
    assert await bundles(api, VALIDATING_WEBHOOKS) == {files["ca.crt"]}
    assert await api.find(MUTATING_WEBHOOKS) is None
