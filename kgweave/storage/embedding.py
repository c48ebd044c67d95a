"""The result directory of `embed`."""

from kgweave.embedding.artifact import EmbeddingArtifact
from kgweave.embedding.settings import Settings
from kgweave.ontology.knowledge_graph import KnowledgeGraph
from kgweave.ontology.reasoner import Ontology
from kgweave.records.run import EmbedRun
from kgweave.storage import schema
from kgweave.storage.repository import ResultRepository, create_result
from kgweave.utils.files import FilePath


def write_embedding(directory: FilePath, artifact: EmbeddingArtifact) -> None:
    graph, run = artifact.graph, artifact.run
    counts = {schema.VECTOR_COUNT_KEY: len(artifact.embeddings)}
    with create_result(directory, "embed", run, counts) as writer:
        writer.write_names(artifact.names)
        writer.write_embeddings(artifact.embeddings, run)
        arrays = schema.EMBED_ARRAYS.encode(artifact) | schema.EMBED_GRAPH_ARRAYS.encode(graph)
        writer.write_arrays(schema.MODEL_ARRAYS_FILE, arrays)
        axioms = {schema.AXIOMS_KEY: schema.AXIOMS.encode(graph.ontology.axioms)}
        writer.write_json(schema.MODEL_JSON_FILE, schema.EMBED_GRAPH_JSON.encode(graph) | axioms)


def read_embedding(repository: ResultRepository) -> EmbeddingArtifact:
    run = EmbedRun(**schema.RUNS["embed"].decode(repository.manifest.content))
    options = schema.EMBED_OPTIONS.decode(run.settings)
    arrays = repository.read_arrays(schema.MODEL_ARRAYS_FILE)
    content = repository.read_json(schema.MODEL_JSON_FILE)
    graph = KnowledgeGraph.from_facts(
        name=run.sources[0].name,
        ontology=Ontology(schema.AXIOMS.decode(content[schema.AXIOMS_KEY])),
        **schema.EMBED_GRAPH_ARRAYS.decode(arrays),
        **schema.EMBED_GRAPH_JSON.decode(content),
    )
    return EmbeddingArtifact(
        graph=graph,
        model_name=options["model"],
        settings=Settings(**options["embedding_settings"]),
        run=run,
        names=repository.read_names(),
        **schema.EMBED_ARRAYS.decode(arrays),
    )
