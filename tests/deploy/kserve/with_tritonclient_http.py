"""Scores the model behind the alias "live". It takes an address and a token, and prints JSON."""

import json
import sys

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

client = triton.InferenceServerClient(sys.argv[1])
headers = {"Authorization": f"Bearer {sys.argv[2]}"}
assert client.is_server_live()
assert client.is_server_ready()
assert client.is_model_ready("live", headers=headers)
assert not client.is_model_ready("none", headers=headers)
assert client.get_server_metadata(headers=headers)["extensions"] == ["binary_tensor_data"]
metadata = client.get_model_metadata("live", headers=headers)
assert [tensor["name"] for tensor in metadata["inputs"]] == ["items", "users"]

answers = []
for binary in (True, False):
    inputs = [triton.InferInput("users", [1], "BYTES"), triton.InferInput("items", [3], "INT64")]
    inputs[0].set_data_from_numpy(np.array(["u1"], object), binary)
    inputs[1].set_data_from_numpy(np.array([1, 2, 999]), binary)
    names = ("scores", "fallback")
    outputs = None if binary else [triton.InferRequestedOutput(name, False) for name in names]
    result = client.infer("live", inputs, outputs=outputs, headers=dict(headers))
    answers.append({name: result.as_numpy(name).tolist() for name in names})
assert answers[0] == answers[1]
try:
    client.infer("live", inputs)
except InferenceServerException as error:
    print(json.dumps(answers[0] | {"refusal": error.status()}))
