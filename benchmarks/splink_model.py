"""Link the two tables of records.py with Splink. Usage: splink_model.py A.csv B.csv LINKS.csv"""

import sys
from itertools import combinations

import duckdb
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink import comparison_library as library


def main() -> None:
    *paths, output = sys.argv[1:]
    connection = duckdb.connect()
    database, names = DuckDBAPI(connection), ["a", "b"]
    for name, path in zip(names, paths, strict=True):
        connection.read_csv(path, all_varchar=True).create(name)
    column_pairs = combinations(("given_name", "family_name", "born", "town"), 2)
    keys = [["postcode"], *(pair for pair in column_pairs if pair != ("given_name", "town"))]
    settings = SettingsCreator(
        link_type="link_only",
        unique_id_column_name="id",
        blocking_rules_to_generate_predictions=[block_on(*key) for key in keys],
        comparisons=[
            *map(library.NameComparison, ("given_name", "family_name")),
            *(
                library.LevenshteinAtThresholds(column, 1)
                for column in ("born", "town", "postcode")
            ),
        ],
    )
    linker = Linker([database.register(name) for name in names], settings)
    training = linker.training
    training.estimate_probability_two_random_records_match([block_on("postcode", "born")], 0.4)
    training.estimate_u_using_random_sampling(max_pairs=2e6)
    for key in (["postcode"], ["family_name", "born"]):
        training.estimate_parameters_using_expectation_maximisation(block_on(*key))
    pairs = linker.inference.predict(threshold_match_probability=0.6).as_pandas_dataframe()
    # The members of a household are alike, so a record keeps only its best match.
    pairs = pairs.sort_values("match_weight", ascending=False)
    pairs = pairs[~(pairs["id_l"].duplicated() | pairs["id_r"].duplicated())]
    pairs[["id_l", "id_r"]].to_csv(output, header=["subject_id", "object_id"], index=False)


if __name__ == "__main__":
    main()
