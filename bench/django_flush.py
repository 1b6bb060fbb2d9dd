"""Usage: django_flush.py MODELS ROUNDS

Times Django's own flush command after three models got a row, in the database
that libpq's variables name.  Creates the tables if they are missing, and prints
the milliseconds as JSON, on a connection that is kept and on a new one.
"""

from __future__ import annotations

import json
import os
import sys
import time
from typing import Any

import django  # type: ignore[import]
from django.apps import apps  # type: ignore[import]
from django.conf import settings  # type: ignore[import]
from django.core.management import call_command  # type: ignore[import]
from django.db import connection, models  # type: ignore[import]

FAN_OUT = 5


def define_models(count: int) -> list[Any]:
    """Each has a serial key, a text column, an indexed number and an indexed foreign key."""
    defined: list[Any] = []
    for number in range(count):
        parent = defined[(number - 1) // FAN_OUT] if defined else "self"
        defined.append(type(f"Model{number}", (models.Model,), {
            "__module__": __name__,
            "body": models.TextField(),
            "rank": models.IntegerField(null=True, db_index=True),
            "parent": models.ForeignKey(parent, models.CASCADE, null=True, related_name="+")}))
    return defined


def flush_after_test(defined: list[Any], reconnect: bool) -> float:
    if reconnect:
        connection.close()
    for model in (defined[0], defined[len(defined) // 2], defined[-1]):
        model.objects.create(body="row")
    start = time.perf_counter()
    call_command("flush", interactive=False, verbosity=0)
    return (time.perf_counter() - start) * 1000


def main() -> None:
    count, rounds = map(int, sys.argv[1:])
    settings.configure(
        INSTALLED_APPS=[__name__], DEFAULT_AUTO_FIELD="django.db.models.AutoField",
        DATABASES={"default": {"ENGINE": "django.db.backends.postgresql",
                               "NAME": os.environ["PGDATABASE"]}})
    django.setup()
    defined = define_models(count)

    # Django passes over an application that has no models module.
    apps.get_app_config(__name__).models_module = sys.modules[__name__]
    if not connection.introspection.table_names():
        with connection.schema_editor() as editor:
            for model in defined:
                editor.create_model(model)

    flush_after_test(defined, reconnect=False)
    json.dump({name: [flush_after_test(defined, reconnect) for _ in range(rounds)]
               for name, reconnect in (("kept", False), ("new", True))}, sys.stdout)


if __name__ == "__main__":
    main()
