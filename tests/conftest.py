import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings

from faithchain.models.hosted.connection import LESSONS
from faithchain.models.local.embedded.claim_reader import ClaimReader
from faithchain.models.local.embedded.question_reader import QuestionReader
from tests.provider import Provider

settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent
OLLAMA_SOURCE = "HuggingFaceTB/SmolLM2-360M-Instruct"


def pytest_configure(config):
    """The workers, which start after this, share the cores."""
    os.environ.setdefault("OMP_NUM_THREADS", str(max(os.cpu_count() // 2, 1)))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker starts the real servers. A file stays on one worker, with the models it loads."""
    for item in items:
        group = "servers" if "ollama" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAITHCHAIN_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("LANGSMITH_TRACING", "false")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # or boto3 may look for a cloud
        yield


@pytest.fixture(autouse=True, scope="session")
def remembering_readers():
    """Many tests send one turn in many ways. The real encoders need read it only once.

    Only the features are kept: the layers' states would take gigabytes.
    """

    def remembering(read):
        known = {}

        def recall(reader, *arguments):
            key = repr([getattr(each, "sentences", each) for each in arguments])
            if key not in known:
                known[key] = read(reader, *arguments)
            return known[key]

        return recall

    with pytest.MonkeyPatch.context() as patch:
        for reader in (QuestionReader, ClaimReader):
            patch.setattr(reader, "read", remembering(reader.read))
        yield


@pytest.fixture(autouse=True)
def no_lessons():
    """Another test's server may have had the same port."""
    LESSONS.clear()


@pytest.fixture
def provider():
    server = Provider()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def openai(provider):
    from langchain_openai import ChatOpenAI

    def build(**options):
        defaults = {"model": "gpt-4.1-mini", "api_key": "sk-secret-key-123", "max_retries": 0}
        return ChatOpenAI(base_url=provider.url, **defaults | options)

    return build


@pytest.fixture
def claude(provider):
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(
        model="claude-sonnet-4-5", base_url=f"{provider.url}/anthropic", api_key="k", max_retries=0
    )


@pytest.fixture
def hosted(provider, monkeypatch):
    """The name of a hosted model, with the environment pointing it at the loopback provider."""
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-key-123")
    return "openai:gpt-4.1-mini"


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run the command in this process, from an empty folder. Returns (code, stdout, stderr)."""
    from faithchain.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["faithchain", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    yield (folder := tmp_path_factory.mktemp("ollama"))
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def llama_cpp(ollama, model_folder):
    """The URL of a real llama.cpp server, on the weights that Ollama converted."""
    weights = max((model_folder / "models/blobs").iterdir(), key=lambda file: file.stat().st_size)
    program, port = find_program("llama-server"), free_port()
    command = [program, "-m", weights, "--host", "127.0.0.1", "--port", str(port), "-c", "2048"]
    command += ["--chat-template", "chatml", "--offline", "--threads", "1"]
    with serving(command, f"http://127.0.0.1:{port}/health", None):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def ollama(model_folder):
    """The URL of a real Ollama server, which has SmolLM2-360M as "smol"."""
    from huggingface_hub import snapshot_download

    program, port, folder = find_program("ollama"), free_port(), model_folder
    patterns = ["*.json", "merges.txt", "model.safetensors"]
    source = Path(snapshot_download(OLLAMA_SOURCE, allow_patterns=patterns))
    shutil.copytree(source, folder / "model", ignore=shutil.ignore_patterns("onnx", "runs"))
    template = (
        "{{ if .Tools }}{{ end }}"  # Ollama refuses tools for a template that never names them
        # SmolLM2-360M knows no tool role, so a result comes as the user's, with the question.
        '{{ $asked := "" }}{{ range .Messages }}'
        '{{ if eq .Role "user" }}{{ $asked = .Content }}{{ end }}'
        '{{ if eq .Role "tool" }}<|im_start|>user\n{{ .Content }}\n\n{{ $asked }}<|im_end|>\n'
        "{{ else if .Content }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
        "{{ end }}<|im_start|>assistant\n"
    )
    (folder / "Modelfile").write_text(
        f'FROM ./model\nPARAMETER num_thread 1\nTEMPLATE """{template}"""\n'
    )
    environment = os.environ | {
        "HOME": str(folder),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(folder / "models"),
    }
    with serving([program, "serve"], f"http://127.0.0.1:{port}", environment) as url:
        command = [program, "create", "smol", "--quantize", "q8_0"]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        yield url


@pytest.fixture
def chroma_port(tmp_path):
    port = free_port()
    command = [find_program("chroma"), "run", "--host", "127.0.0.1", "--port", str(port)]
    url = f"http://127.0.0.1:{port}/api/v2/heartbeat"
    with serving([*command, "--path", str(tmp_path / "chroma")], url, None):
        yield port


def find_program(name):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if program := shutil.which(name, path=path):
        return program
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"{name} is not installed, so the tests against a real {name} server cannot run")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, url, environment):
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet) as process:
        try:
            for _ in range(600):
                try:
                    urllib.request.urlopen(url, timeout=5).close()
                    break
                except OSError:
                    time.sleep(0.1)
            else:
                pytest.fail(f"{command[0]} did not start")
            yield url
        finally:
            process.terminate()
