"""Credentials for the key services, as the variables and files in which sops looks for them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trimtab.formats import yaml
from trimtab.problem import ProblemError


@dataclass(frozen=True, slots=True)
class Credentials:
    variables: Mapping[str, str] = field(repr=False)
    # The content of a file, by the variable that is to name it.
    files: Mapping[str, str] = field(default_factory=dict, repr=False)


class Service(NamedTuple):
    secret_key: str
    # Raises ValueError.
    read: Callable[[str], Credentials]
    expected: str
    # The controller's variables that say how to reach the service.
    settings: tuple[str, ...]
    # The controller's own identity, for a keyring that brings none.
    ambient: tuple[str, ...]


def _fields(text: str) -> dict[str, Any]:
    """Go matches field names in any letter case."""
    try:
        value = yaml.load(text)
    except ProblemError:
        raise ValueError("not YAML") from None
    if not isinstance(value, dict):
        raise ValueError("not a mapping")
    return {key.lower(): each for key, each in value.items() if each not in (None, "")}


def _variables(fields: dict[str, Any], **names: str) -> dict[str, str]:
    found = {variable: str(fields[name]) for variable, name in names.items() if name in fields}
    if any("\0" in value for value in found.values()):
        raise ValueError("not text")
    return found


def _vault(text: str) -> Credentials:
    if not text.strip().isprintable():
        raise ValueError("not a token")
    return Credentials({"VAULT_TOKEN": text.strip()})


def _aws(text: str) -> Credentials:
    fields = _fields(text)
    if not {"aws_access_key_id", "aws_secret_access_key"} <= fields.keys():
        raise ValueError("incomplete")
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    return Credentials(_variables(fields, **{name.upper(): name for name in names}))


def _azure(text: str) -> Credentials:
    fields = _fields(text)
    # The second spelling is what `az ad sp create-for-rbac` prints.
    for tenant, client, secret in (
        ("tenantid", "clientid", "clientsecret"),
        ("tenantid", "clientid", "clientcertificate"),
        ("tenant", "appid", "password"),
    ):
        if not {tenant, client, secret} <= fields.keys():
            continue
        variables = {"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential"} | _variables(
            fields,
            AZURE_TENANT_ID=tenant,
            AZURE_CLIENT_ID=client,
            AZURE_AUTHORITY_HOST="authorityhost",
            AZURE_CLIENT_CERTIFICATE_PASSWORD="clientcertificatepassword",
        )
        if secret != "clientcertificate":
            return Credentials(variables | _variables(fields, AZURE_CLIENT_SECRET=secret))
        if fields.get("clientcertificatesendchain"):
            variables["AZURE_CLIENT_SEND_CERTIFICATE_CHAIN"] = "true"
        return Credentials(variables, {"AZURE_CLIENT_CERTIFICATE_PATH": str(fields[secret])})
    if "clientid" not in fields:
        raise ValueError("incomplete")
    identity = _variables(fields, AZURE_CLIENT_ID="clientid")
    return Credentials(identity | {"AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential"})


def _gcp(text: str) -> Credentials:
    account = json.loads(text)
    if not isinstance(account, dict) or "type" not in account:
        raise ValueError("not a credentials file")
    return Credentials({"GOOGLE_CREDENTIALS": json.dumps(account)})


# By the name of their list in a file's metadata.
SERVICES = {
    # The file names the server, so a token of the controller's would go wherever a tenant likes.
    "hc_vault": Service(
        "sops.vault-token",
        _vault,
        "a token on one line",
        settings=(
            "VAULT_CACERT",
            "VAULT_CAPATH",
            "VAULT_NAMESPACE",
            "VAULT_SKIP_VERIFY",
            "VAULT_TLS_SERVER_NAME",
            "SOPS_HC_VAULT_ALLOWLIST",
        ),
        ambient=(),
    ),
    "kms": Service(
        "sops.aws-kms",
        _aws,
        "YAML with aws_access_key_id and aws_secret_access_key",
        settings=("AWS_ENDPOINT_URL*", "AWS_CA_BUNDLE", "AWS_USE_*", "AWS_EC2_METADATA_DISABLED"),
        ambient=("AWS_*",),
    ),
    "azure_kv": Service(
        "sops.azure-kv",
        _azure,
        "YAML or JSON with tenantId, clientId and either clientSecret or clientCertificate; "
        "or with clientId alone, for a managed identity",
        settings=("IDENTITY_*", "MSI_*"),
        ambient=("AZURE_*",),
    ),
    "gcp_kms": Service(
        "sops.gcp-kms",
        _gcp,
        "a service account's JSON key file",
        settings=("SOPS_GCP_KMS_*",),
        ambient=("GOOGLE_*", "GCE_METADATA_*"),
    ),
}
