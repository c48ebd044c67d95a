"""The OWL API loads class and property links. Debian's libowlapi-java provides it."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support.commands import align_links

import kgweave

JAR_DIRECTORY = Path("/usr/share/java")
JAR_PATTERNS = (
    *("owlapi-*", "rdf4j-*", "commons-*", "jackson-*", "http*", "hppc*", "caffeine*", "guava*"),
    *("atinject*", "jsr305*", "xz*", "slf4j-api*", "jsonld*"),
)
PROGRAM = """
import org.semanticweb.owlapi.apibinding.OWLManager;
public class PrintAxioms {
    public static void main(String[] paths) throws Exception {
        for (String path : paths)
            OWLManager.createOWLOntologyManager()
                .loadOntologyFromOntologyDocument(new java.io.File(path))
                .logicalAxioms().forEach(System.out::println);
    }
}
"""
ONTOLOGY = """
    {0}:Violin a owl:Class . {0}:playedBy a owl:ObjectProperty .
    {0}:serialNumber a owl:DatatypeProperty .
"""


def test_equivalences_become_axioms(turtle, tmp_path):
    if not (shutil.which("javac") and (JAR_DIRECTORY / "owlapi-api.jar").exists()):
        pytest.skip("the OWL API or a JDK is not installed; .ci/run installs them")
    result = align_links(*(turtle(ONTOLOGY.format(p)) for p in "ab"), output=tmp_path / "out")
    kgweave.export(tmp_path / "out", tmp_path / "links.ttl")
    (tmp_path / "PrintAxioms.java").write_text(PROGRAM)
    jars = {
        str(p.resolve()) for pattern in JAR_PATTERNS for p in JAR_DIRECTORY.glob(f"{pattern}.jar")
    }
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", ":".join(sorted(jars)), "PrintAxioms.java"]
    output = subprocess.check_output(
        [*command, "out/links.nt", "links.ttl"], cwd=tmp_path, text=True
    )
    assert len(result.links) == 3
    for axiom, name in (
        ("EquivalentClasses", "Violin"),
        ("EquivalentObjectProperties", "playedBy"),
        ("EquivalentDataProperties", "serialNumber"),
    ):
        assert output.count(f"{axiom}(<http://a.example/{name}> <http://b.example/{name}>") == 2
