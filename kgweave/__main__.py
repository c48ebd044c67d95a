from kgweave.cli import main

main(prog_name="kgweave")
