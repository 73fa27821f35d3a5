import json

import pytest
import yaml

from snugpack.core.errors import InputError
from snugpack.core.routing.objects import Service
from snugpack.readers.documents import Document, read_documents
from snugpack.readers.manifests import demands

WEB = """
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  template:
    spec:
      nodeSelector: {disk: ssd}
      containers:
        - name: app
          resources: {requests: {cpu: 1}}
"""


@pytest.fixture(params=[yaml.dump, json.dumps])
def read(request, tmp_path):
    def edit_and_read(old, new):
        (tmp_path / "in").write_text(request.param(yaml.safe_load(WEB.replace(old, new))))
        return demands(read_documents([tmp_path / "in"]))

    return edit_and_read


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("requests", "Requests", r"containers\[0\]\.resources\.Requests: .* did you mean 'requests'"),
        ("resources", "resource", "did you mean 'resources'"),
        ("replicas", "replica", r"spec\.replica: .* did you mean 'replicas'"),
        ("cpu", "CPU", "did you mean 'cpu'"),
        ("nodeSelector", "node_selector", "did you mean 'nodeSelector'"),
        ("requests", "minimum", "amounts go under requests or limits"),
        ("{requests: {cpu: 1}}", "{cpu: 1}", "belongs in resources.requests"),
        ("          resources", "  resources", r"spec\.resources: this belongs in a container"),
        ("  replicas: 3\n  template:", "  template:\n    replicas: 3", "belongs in the workload's spec"),
    ],
)
def test_a_misspelt_or_misplaced_key_is_refused(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("name: app", "restartPolicyRules: [{action: Restart}]"),
        ("{requests:", "{claims: [{name: gpu}], requests:"),
        ("cpu: 1", "cpu: 1, example.com/cpu: 1"),
        ("replicas: 3", "replicas: 3\n  resources: {}"),
        ("replicas: 3", "replicas: 3\n  x-replicas: 1"),
    ],
)
def test_fields_that_we_do_not_read_are_passed_over(read, old, new):
    assert [demand.replicas for demand in read(old, new)] == [3]


def test_a_real_field_that_resembles_another_is_passed_over():
    body = {"spec": {"clusterIP": "None", "clusterIPs": ["None"]}}
    assert Document("file", "Service", body).to(Service).spec.cluster_ip == "None"
