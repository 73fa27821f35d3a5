"""What the API server accepts as a label. A patch with anything else would get the pod refused."""

import re

from snugpack.core.errors import InputError

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


def is_dns_name(text: str) -> bool:
    return len(text) <= 253 and bool(_DNS_NAME.fullmatch(text))


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(_NAME.fullmatch(name)) and (not slash or is_dns_name(prefix))


def check_label_key(text: str) -> None:
    if not is_label_key(text):
        raise InputError(f"{text!r} is not a label key, such as example.com/ssd")


def check_label_value(text: str) -> None:
    if text and not _NAME.fullmatch(text):
        raise InputError(f"{text!r} is not a label value: up to 63 letters, digits, '-', '_' and '.'")
