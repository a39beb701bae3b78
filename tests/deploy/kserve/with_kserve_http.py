"""Scores the model behind the alias "live". It takes an address and a token, and prints JSON."""

import asyncio
import json
import sys

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig


def request(binary):
    inputs = [InferInput("users", [1], "BYTES"), InferInput("items", [3], "INT64")]
    inputs[0].set_data_from_numpy(np.array(["u1"], object), binary)
    inputs[1].set_data_from_numpy(np.array([1, 2, 999]), binary)
    return InferRequest("live", inputs, parameters={"binary_data_output": binary})


async def main():
    client, url = InferenceRESTClient(RESTConfig(protocol="v2")), f"http://{sys.argv[1]}"
    headers = {"Authorization": f"Bearer {sys.argv[2]}"}
    assert await client.is_server_live(url)
    assert await client.is_server_ready(url)
    assert await client.is_model_ready(url, "live", headers=headers)
    assert not await client.is_model_ready(url, "none", headers=headers)
    answers = []
    for binary in (True, False):
        response = await client.infer(url, request(binary), "live", headers=dict(headers))
        answers.append({output.name: output.as_numpy().tolist() for output in response.outputs})
    assert answers[0] == answers[1]
    try:
        await client.infer(url, request(False), "live")
    except httpx.HTTPStatusError as error:
        print(json.dumps(answers[0] | {"refusal": str(error.response.status_code)}))
    await client.close()


asyncio.run(main())
