"""The dashboard: `why` and the other commands, kept current by watches, for a browser.

The server holds no rights of its own. All that a viewer sees or does goes through their `Mirror`.
"""
