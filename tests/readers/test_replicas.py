from snugpack.readers.documents import Document
from snugpack.readers.replicas import read_replicas
from tests.builders import workload


def test_sizes_that_are_missing_or_cannot_be_meant_are_noted(caplog):
    bare = [workload(name=name, containers=[{"name": "app"}]) for name in ("a", "b")]
    bodies = [*bare, workload(name="slip", memory="512m"), workload(name="sound")]
    read_replicas(Document("file", body["kind"], body) for body in bodies)
    assert caplog.messages == [
        "Deployment default/a and 1 more: no CPU or memory is requested, so none is planned for",
        "Deployment default/slip: container app: memory 512m is 0.512 bytes; did you mean 512Mi?",
    ]
