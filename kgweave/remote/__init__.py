"""HTTP and SPARQL clients.

Only `endpoint` may be imported eagerly: a run on local files must not import requests.
"""
