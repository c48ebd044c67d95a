"""The command line on URLs."""

import logging

from support.helpers import EXAMPLE, run_cli
from support.servers import run_mock_server


def test_url_secrets_are_redacted_from_messages_and_logs(caplog):
    def echo_request(request):
        return 400, {}, f"bad: {request.path} {request.headers['Authorization']}".encode()

    caplog.set_level(logging.DEBUG)
    with run_mock_server(echo_request) as server:
        result = run_cli("inspect", server.url.replace("//", "//ann:s3cret@") + "?key=s3cret-key")
    assert result.exit_code == 1 and "bad: /sparql?*** Basic ***" in result.stderr
    assert "s3cret" not in result.output + caplog.text


def test_endpoint_options_are_rejected_for_files():
    result = run_cli("align", *EXAMPLE, "--graph", "urn:g")
    assert result.exit_code == 2 and "SPARQL endpoint" in result.stderr
