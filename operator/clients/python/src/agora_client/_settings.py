"""Turns arguments and the environment into clean settings.

No message here repeats a value, since any of them may be a token that was put in the wrong place.
"""

import math
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import httpx

LocalPath = str | os.PathLike[str]

# An address that was copied from an MCP or CDP client's settings ends like this.
_KNOWN_ENDING = re.compile(r"/(mcp|v1|v1/workspaces/(?P<workspace>[^/]+)/cdp(/json/version)?)$")


@dataclass(frozen=True)
class Settings:
    url: str
    """It has no trailing slash, query or credentials."""
    credential: str | Path = field(repr=False)
    workspace: str | None
    retries: int
    timeout: float

    def token(self) -> str:
        """A file is read each time, since Kubernetes replaces a service account's token in it."""
        if isinstance(self.credential, str):
            return self.credential
        try:
            text = self.credential.read_text("utf-8-sig", "replace")
        except OSError as error:
            raise ValueError(f"cannot read the token's file: {error.strerror}") from None
        return _clean_token(text)


@dataclass(frozen=True)
class _Address:
    url: str
    workspace: str | None = None
    token: str | None = field(default=None, repr=False)


def resolve(
    environment: Mapping[str, str],
    *,
    url: str | None,
    token: str | None,
    token_file: LocalPath | None,
    workspace: str | None,
    retries: int,
    timeout: float,
) -> Settings:
    """An argument wins over the environment, where a blank variable counts as unset."""
    variables = {name: value.strip() for name, value in environment.items() if value.strip()}
    url = _given("url", url) or variables.get("AGORA_URL") or variables.get("AGORA_CDP_URL")
    if url is None:
        raise ValueError("set AGORA_URL, or pass url")
    address = _parse_address(url)
    if not isinstance(retries, int) or retries < 0:
        raise ValueError("retries must be a whole number, 0 or more")
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise ValueError("timeout must be a number of seconds above 0")

    workspace = _given("workspace", workspace) or address.workspace
    credential = _given_credential(token, token_file) or address.token or _credential_in(variables)
    return Settings(
        url=address.url,
        credential=_clean_token(credential) if isinstance(credential, str) else credential,
        workspace=workspace or variables.get("AGORA_WORKSPACE"),
        retries=retries,
        timeout=timeout,
    )


def trusted_authorities(ca_file: LocalPath | None) -> ssl.SSLContext:
    """Adds the machine's authorities and `ca_file` to httpx's, or to those in SSL_CERT_FILE."""
    try:
        context = httpx.create_ssl_context()
        context.load_default_certs()
    except OSError as error:
        raise ValueError(f"cannot read certificates from SSL_CERT_FILE: {error}") from None
    if ca_file is not None:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            raise ValueError(f"cannot read certificates from ca_file: {error}") from None
    return context


def _given(name: str, value: str | None) -> str | None:
    """An empty argument is refused, since falling back on the environment would act as someone else."""
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{name} must be a string that is not empty")
    return value.strip()


def _given_credential(token: str | None, token_file: LocalPath | None) -> str | Path | None:
    if token_file is None:
        return _given("token", token)
    if token is not None:
        raise ValueError("pass token or token_file, not both")
    return Path(token_file).absolute()


def _credential_in(variables: Mapping[str, str]) -> str | Path:
    if "AGORA_TOKEN" in variables:
        return variables["AGORA_TOKEN"]
    if "AGORA_TOKEN_FILE" in variables:
        return Path(variables["AGORA_TOKEN_FILE"]).absolute()
    raise ValueError(
        "set AGORA_TOKEN, or pass token. For a pod's service account, set AGORA_TOKEN_FILE "
        "to /var/run/secrets/kubernetes.io/serviceaccount/token"
    )


def _clean_token(text: str) -> str:
    token = re.sub(r"^Bearer\s+", "", text.strip(), flags=re.IGNORECASE)
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError(
            "the token is empty, or has a space, a line break or a character that is not ASCII"
        )
    return token


def _parse_address(text: str) -> _Address:
    """A CDP address also holds a workspace and a token."""
    try:
        url = httpx.URL(re.sub(r"^ws", "http", text, flags=re.IGNORECASE))
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 65536:
        raise ValueError("Agora's URL must be a whole address, such as https://agora.example.com")
    if url.userinfo:
        raise ValueError("Agora's URL must have no user or password; pass a token instead")

    path = url.raw_path.decode().partition("?")[0].rstrip("/")
    base = f"{url.scheme}://{url.netloc.decode()}{_KNOWN_ENDING.sub('', path)}"
    ending = _KNOWN_ENDING.search(path)
    if ending and ending["workspace"]:
        return _Address(base, unquote(ending["workspace"]), url.params.get("token"))
    return _Address(base)
