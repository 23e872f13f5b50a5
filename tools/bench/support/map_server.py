"""usage: python3 map_server.py PORT USERS

Answers each line of user names with their balances.
"""
import asyncio
import sys
from dataclasses import dataclass


@dataclass
class User:
    name: str
    balance: int


async def main(port: int, count: int) -> None:
    users = {user.name: user for user in (User(f"user{id}", id) for id in range(count))}

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for line in reader:
            writer.write("".join(f"{users[name].balance};"
                                 for name in line.decode().split()).encode())

    await (await asyncio.start_server(serve, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), int(sys.argv[2])))
