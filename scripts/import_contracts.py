"""A rule for import-linter that its own contracts would have to repeat for every package."""

from importlib import import_module

from importlinter import Contract, ContractCheck, output


class EnteredThroughInit(Contract):
    """No module imports an inner module of another of csopt's packages."""

    def check(self, graph, verbose):
        reaching = [
            f"{importer} -> {imported}"
            for imported in sorted(graph.find_descendants("csopt") - graph.find_children("csopt"))
            for importer in sorted(graph.find_modules_that_directly_import(imported))
            if importer.split(".")[:2] != imported.split(".")[:2] and not is_exported(imported)
        ]
        return ContractCheck(kept=not reaching, metadata={"reaching": reaching})

    def render_broken_contract(self, check):
        for line in check.metadata["reaching"]:
            output.print_error(line)


def is_exported(module):
    package, _, name = module.rpartition(".")
    return name in getattr(import_module(package), "__all__", ())
