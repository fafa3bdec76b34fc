"""Makes two calls at once to the server whose address is the argument."""

import asyncio
import sys

import linalgd


async def main(address: str = "localhost:50051") -> None:
    a, b = [[3, 1], [1, 2]], [9, 8]
    async with linalgd.AsyncClient(address, timeout=60) as client:
        x, det = await asyncio.gather(client.solve(a, b), client.det(a))
    print(f"{x[0]:g} {x[1]:g} with the determinant {det:g}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
