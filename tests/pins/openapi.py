"""The OpenAPI document as facts, without its prose and its order."""

import json
import re

from .pin import Pin

DESCRIBED = " (described)"
# Stands for an object with no stable name, whose fields are listed under the key that uses it.
UNNAMED = "{...}"


def document():
    from kithmesh.api.http.app import describe

    return describe()


def _keeps(pinned, present):
    return present in (pinned, pinned + DESCRIBED)


def _breaks(key, value, pinned):
    """A required field is harmless only inside an object that is itself new."""
    parent = key.rpartition(" > ")[0]
    return value.startswith("required") and (not parent or parent in pinned)


PIN = Pin("openapi", _keeps, _breaks)


def facts(document, pinned):
    return _Reader(document, pinned).read()


def _json(value):
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _letters(text):
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _need(is_required):
    return "required" if is_required else "optional"


def _described(*things):
    return DESCRIBED if any(thing.get("description") for thing in things) else ""


def _rest(thing, *known):
    """Whatever has no fact of its own, so that a new keyword counts as a change."""
    rest = {key: value for key, value in thing.items() if key not in (*known, "description")}
    return f" {_json(rest)}" if rest else ""


class _Reader:
    def __init__(self, document, pinned):
        self.document, self.pinned, self.found = document, pinned, {}
        self.schemas = document["components"]["schemas"]
        self.inlined = {}

    def read(self):
        self.found["document"] = {
            "openapi": self.document["openapi"],
            "security": _json(self.document["security"]),
            "security schemes": _json(self.document["components"]["securitySchemes"]),
        }
        for path, operations in self.document["paths"].items():
            for method, operation in operations.items():
                self.operation(f"{path} {method.upper()}", operation)
        for name, schema in self.schemas.items():
            if "kithmesh__" not in name:
                self.component(f"schema {name}", name, schema)
        return self.found

    def component(self, subject, name, schema):
        facts = self.found[subject] = {}
        facts["is"] = self.type(schema, subject, "", name) + _described(schema)

    def operation(self, subject, operation):
        facts = self.found[subject] = {}
        known = "operationId", "tags", "x-access", "summary", "parameters", "requestBody"
        facts["id"] = (
            operation["operationId"] + _rest(operation, *known, "responses") + _described(operation)
        )
        facts["tags"] = ", ".join(sorted(operation.get("tags", ())))
        facts["access"] = ", ".join(sorted(operation.get("x-access", ["undeclared"])))
        for each in operation.get("parameters", ()):
            key, schema = f"{each['in']} {each['name']}", each["schema"]
            facts[key] = (
                f"{_need(each.get('required'))} {self.type(schema, subject, key, each['name'])}"
                + _rest(each, "in", "name", "required", "schema")
                + _described(each, schema)
            )
        if body := operation.get("requestBody"):
            self.content(subject, "body", body, f"{_need(body.get('required'))} ")
        for status, response in operation["responses"].items():
            self.content(subject, f"response {status}", response, "")

    def content(self, subject, place, holder, need):
        facts, rest = self.found[subject], _rest(holder, "content", "required")
        if not holder.get("content"):
            facts[place] = f"{need}empty{rest}"
        for media_type, media in holder.get("content", {}).items():
            key = place if media_type == "application/json" else f"{place} {media_type}"
            shown = self.type(media.get("schema", {}), subject, key, "")
            facts[key] = need + shown + _rest(media, "schema") + rest

    def type(self, schema, subject, key, name, within=()):
        """A schema on one line. The fields of an unnamed object become facts of their own."""

        def inner(each):
            return self.type(each, subject, key, "", within)

        rest = {word: value for word, value in schema.items() if word != "description"}
        # A title that only repeats the name says nothing more.
        if _letters(rest.get("title", "")) in ("", _letters(name)):
            rest.pop("title", None)
        if "$ref" in rest:
            shown = self.reference(rest.pop("$ref").rpartition("/")[2], subject, key, within)
        elif "anyOf" in rest:
            shown = " | ".join(sorted(map(inner, rest.pop("anyOf"))))
        elif "properties" in rest and key and self.is_repeated(schema):
            return f"inline {schema['title']}"
        else:
            shown = str(rest.pop("type", "any"))
        required = rest.pop("required", ())
        for field, each in rest.pop("properties", {}).items():
            at = f"{key} > {field}" if key else f".{field}"
            while at in self.found[subject]:  # two unnamed objects in one union
                at += "'"
            self.found[subject][at] = (
                f"{_need(field in required)} {self.type(each, subject, at, field, within)}"
                + _described(each)
            )
        details = []
        for word, value in sorted(rest.items()):
            if word in ("items", "additionalProperties") and isinstance(value, dict):
                details.append(f"{word}: {inner(value)}")
            elif word in ("oneOf", "allOf", "prefixItems"):
                details.append(f"{word}: [{', '.join(map(inner, value))}]")
            else:
                details.append(
                    f"{word}: {_json(sorted(value, key=str) if word == 'enum' else value)}"
                )
        return f"{shown}({', '.join(details)})" if details else shown

    def reference(self, name, subject, key, within):
        # What was pinned without a name is still compared by structure once it has gained one.
        was = self.pinned.get(subject, {}).get(key or "is", "")
        if "kithmesh__" not in name and (UNNAMED not in was or name in re.findall(r"[\w-]+", was)):
            return name
        if name in within:
            return f"{UNNAMED} again"
        schema = {word: value for word, value in self.schemas[name].items() if word != "title"}
        return f"{UNNAMED} {self.type(schema, subject, key, '', (*within, name))}"

    def is_repeated(self, schema):
        """Whether this is a titled object written out in place, which is then listed only once."""
        if not (title := schema.get("title")):
            return False
        if title not in self.inlined:
            self.inlined[title] = schema
            self.component(f"inline {title}", title, schema)
        return self.inlined[title] == schema
