#!/usr/bin/env bash
# Calls the server whose address is the argument. grpcurl learns the API by reflection.
set -euo pipefail
address=${1:-localhost:50051}
compute=linalgd.v1.LinearAlgebraService/Compute

# Operands in `values` are answered in `values`.
grpcurl -plaintext -d '{
  "solve": {
    "a": {"shape": [2, 2], "values": [3, 1, 1, 2]},
    "b": {"shape": [2], "values": [9, 8]}
  }
}' "$address" "$compute"

# A column times a row is 8 MB here. Without -max-msg-sz, gRPC refuses a reply over 4 MiB.
numbers=$(seq -s , 1000)
size=$(grpcurl -plaintext -max-msg-sz $((64 << 20)) -d '{
  "reply_encoding": "ENCODING_DATA",
  "matmul": {
    "a": {"shape": [1000, 1], "values": ['"$numbers"']},
    "b": {"shape": [1, 1000], "values": ['"$numbers"']}
  }
}' "$address" "$compute" | awk -F '"' '$2 == "data" { print $4 }' | base64 -d | wc -c)
echo "The product has $size bytes."
