"""Walking an OpenAPI schema."""


def fields_of(schema, path=""):
    """Every field's path, with its schema and whether it is required."""
    found = {}
    for name, field in schema.get("properties", {}).items():
        here = f"{path}.{name}".lstrip(".")
        found[here] = (field, name in schema.get("required", ()))
        found |= fields_of(field.get("items", field), here)
    return found


def sample_of(schema):
    """A value with every field set."""
    if "enum" in schema:
        return schema["enum"][-1]
    match schema.get("type"):
        case "object" if "properties" in schema:
            return {name: sample_of(field) for name, field in schema["properties"].items()}
        case "object":
            return {"key": sample_of(schema["additionalProperties"])}
        case "array":
            return [sample_of(schema["items"])]
        case "string" if schema.get("format") == "date-time":
            return "2026-01-02T03:04:05Z"
        case "string" if "pattern" in schema:
            return "https://127.0.0.1/repo" if "http" in schema["pattern"] else "90s"
        case "string":
            return "text"
        case "integer":
            return 7
        case "boolean":
            return True
    return {"anything": [1, "goes"]}
