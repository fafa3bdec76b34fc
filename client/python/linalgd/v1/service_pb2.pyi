# mypy: ignore-errors
from linalgd.v1 import admin_pb2 as _admin_pb2
from linalgd.v1 import compute_pb2 as _compute_pb2
from linalgd.v1 import local_pb2 as _local_pb2
from linalgd.v1 import many_pb2 as _many_pb2
from linalgd.v1 import resident_pb2 as _resident_pb2
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor
