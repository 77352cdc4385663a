"""`kith agent`: adding agents, and setting what they may do."""

import os
import time
from collections.abc import Callable
from typing import Annotated, Any, cast

import typer

from ...base.errors import Conflict, Invalid, Unavailable
from ...features.agents.agents import ASSISTANT, NO_MODEL, AgentInfo, Engines, NewModel
from ...features.agents.agents import Mode as Engaged
from .calls import value_lines
from .command import Kith, Mode, NameArgument, everything
from .inputs import seconds_in
from .messages import Words, chat_body
from .render import Renderer
from .terminal import table
from .waiting import flush

_NONE = "none"
_RETRYING_SECONDS = 3


Description = Annotated[
    str | None, typer.Option(help="What it does. Public: contacts read it in `kith discover`.")
]
Instructions = Annotated[
    str | None, typer.Option(help="How it is to behave. Private: no contact is sent them.")
]
Peers = Annotated[
    list[str] | None,
    typer.Option(
        "--peer", metavar="PEER", help="Whom it may write to: a peer, a room, *, auto or none."
    ),
]
Tools = Annotated[
    list[str] | None,
    typer.Option("--tool", metavar="TOOL", help="What it may call: a name, * or none."),
]
Sensitivity = Annotated[
    str | None,
    typer.Option(metavar="LEVEL", help="The highest it reads: public, friends or private."),
]
Rate = Annotated[int | None, typer.Option(min=0, help="Writes an hour.")]
Expires = Annotated[str | None, typer.Option(metavar="TIME", help="Such as 12h or 30d, or never.")]
Chat = Annotated[
    list[str] | None,
    typer.Option(metavar="PEER", help="Whose ordinary chat it gets: a peer, * or none."),
]
Url = Annotated[str | None, typer.Option(help="Where the bridge posts its mail.")]


def _listed(given: list[str] | None) -> list[str] | None:
    return given and [each for each in given if each != _NONE]


def _with_scope_options(
    act: Callable[[Kith, str, dict[str, Any]], None],
) -> Callable[..., None]:
    """A command that takes every option of a scope."""

    def command(
        kith: Kith,
        name: NameArgument,
        description: Description = None,
        instructions: Instructions = None,
        peer: Peers = None,
        tool: Tools = None,
        sensitivity: Sensitivity = None,
        rate: Rate = None,
        expires: Expires = None,
        chat: Chat = None,
        url: Url = None,
    ) -> None:
        seconds = expires and (0 if expires == "never" else max(1, seconds_in(expires)))
        lists = {"peers": _listed(peer), "tools": _listed(tool), "chat": _listed(chat)}
        texts = {"description": description, "instructions": instructions}
        terms = {"sensitivity": sensitivity, "rate": rate, "url": url, "expires_in": seconds}
        act(kith, name, {**lists, **texts, **terms})
        if description:
            kith.hint("Contacts can read its description. What is private goes in --instructions.")

    command.__doc__ = act.__doc__
    return command


@_with_scope_options
def add(kith: Kith, name: str, terms: dict[str, Any]) -> None:
    """Make an agent, and print its token. Options that name peers or tools can be repeated.

    By default it may write to direct contacts until it has dealt with one, and to whoever writes
    to it; it reads no other conversation. Anything more waits in `kith approvals`.

    Examples:
      kith agent add helper
      kith agent add shop --description "Sells plums" --instructions "Never go below 3 a kilo"
      kith agent add helper --peer bob --peer carol --sensitivity private --expires 30d
      kith agent add desk --chat '*' --url http://127.0.0.1:9000/message
    """
    made = kith.client.agents.add(name, **terms)
    kith.answer(made, made.token)
    start = f"`kith agent use {name}`" if terms["url"] else f"`kith mcp --agent {name}`"
    kith.hint(f"That is its token. Contacts reach it as YOU/{name}. Next: {start}.")


def _row(name: Callable[[str], str], agent: AgentInfo) -> list[object]:
    def names(peers: list[str]) -> str | None:
        return ", ".join(name(each) if ":" in each else each for each in peers) or None

    waiting = f"{agent.waiting} waiting" if agent.waiting else None
    state = ", ".join(filter(None, (agent.state, waiting, agent.error)))
    scope = names(agent.peers), ", ".join(agent.tools) or None, agent.sensitivity
    return [agent.name, agent.kind, *scope, names(agent.chat), names(agent.audience), state]


_HEADINGS = "name", "kind", "peers", "tools", "reads", "chat", "heard from", "state"


@_with_scope_options
def set_(kith: Kith, name: str, terms: dict[str, Any]) -> None:
    """Change an agent's instructions, scope, or whose chat it gets. A list replaces the old one.

    Examples:
      kith agent set helper --peer '*' --rate 60
      kith agent set assistant --chat bob
      kith agent set assistant --instructions "$(cat prompt.txt)"
    """
    agent = kith.client.agents.update(name, **terms)
    kith.answer(agent, table(_HEADINGS, [_row(Renderer(kith.client).name, agent)], ""))


def _engines(engines: Engines) -> list[str]:
    model, has_builtin = engines.model, engines.mode in ("builtin", "both")
    where = engines.bridge or engines.error or "not listening"
    lines = {
        f"mode     {engines.mode}": True,
        f"model    {f'{model.name} at {model.url}' if model else NO_MODEL}": model or has_builtin,
        f"bridge   {engines.external}, {where}": engines.external,
        "All agents are paused: `kith agent resume` ends that.": engines.paused,
    }
    return [line for line, applies in lines.items() if applies]


def list_(kith: Kith) -> None:
    """List your agents, with their scopes and how their mail stands.

    Examples:
      kith agent list
    """
    listed, name = everything(kith.client.agents.list), Renderer(kith.client).name
    rows = [_row(name, each) for each in listed]
    shown = table(_HEADINGS, rows, "No agents: see `kith agent add`.")
    kith.answer(listed, shown, "", *_engines(kith.client.engines.get()))


def token(kith: Kith, name: NameArgument) -> None:
    """Print an agent's token, which behind the bridge is its secret.

    Examples:
      kith agent token helper
    """
    found = kith.client.agents.token(name)
    kith.answer(found, found.token)


def revoke(kith: Kith, name: NameArgument) -> None:
    """End an agent's token for good. `kith agent add` can use the name again.

    Examples:
      kith agent revoke helper
    """
    kith.answer(kith.client.agents.revoke(name), f"{name} is revoked.")


def use(
    kith: Kith,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="Or homeclaw, hermes, openhuman, openclaw.")
    ],
    url: Url = None,
    chat: Chat = None,
    instructions: Instructions = None,
    port: Annotated[int | None, typer.Option(help="Of the bridge. At first, 3031.")] = None,
) -> None:
    """Put an agent behind the bridge, in the place of the one there, and print its secret.

    Examples:
      kith agent use openclaw --chat '*'
      kith agent use desk --url http://127.0.0.1:9000/message
    """
    engines = kith.client.engines.use(
        name, port=port, url=url, chat=_listed(chat), instructions=instructions
    )
    agent, secret = kith.client.agents.get(name), kith.client.agents.token(name).token
    bridge = engines.bridge or f"http://127.0.0.1:{agent.port}"
    value = {**engines.model_dump(), "bridge": bridge, "url": agent.url, "secret": secret}
    kith.answer(value, f"agent    {agent.url}", f"bridge   {bridge}", f"secret   {secret}")
    if not agent.chat:
        kith.hint(f"It gets only what is sent to YOU/{name}. Add --chat PEER for ordinary chat.")
    if not kith.attached:
        kith.hint("The bridge runs while the node does: `kith up`.")


def mode(
    kith: Kith,
    mode: Annotated[str | None, typer.Argument(metavar="builtin|external|both|none")] = None,
) -> None:
    """Show or set which agents the node wakes: the built-in one, and the one behind the bridge.

    Examples:
      kith agent mode both
    """
    if mode:
        engines = kith.client.engines.set_mode(cast("Engaged", mode.replace("-", "")))
    else:
        engines = kith.client.engines.get()
    kith.answer(engines, *_engines(engines))


def model(
    kith: Kith,
    url: Annotated[str, typer.Argument(metavar="URL", help="Of an OpenAI-compatible API.")],
    name: Annotated[str, typer.Argument(metavar="MODEL")],
    key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Keep the API key that it holds now.")
    ] = None,
    no_tools: Annotated[
        bool, typer.Option("--no-tools", help="Do not offer it the mesh tools. Its own stay on.")
    ] = False,
) -> None:
    """Give the built-in agent a model, and switch it on. Contacts reach it as YOU/assistant.

    Examples:
      kith agent model http://127.0.0.1:11434/v1 llama3.2
      kith agent model https://api.example.com/v1 some-model --key-env API_KEY
    """
    if key_env and not os.environ.get(key_env):
        raise Invalid("--key-env names a variable that holds the key: export it first")
    chosen = NewModel(url=url, name=name, tools=not no_tools, key=key_env and os.environ[key_env])
    engines = kith.client.engines.set_model(chosen)
    kith.answer(engines, *_engines(engines))


def ask(kith: Kith, text: Words) -> None:
    """Ask your built-in agent, and print its answer.

    Examples:
      kith agent ask "what did bob say about the trip?"
    """
    question = chat_body(text)
    with kith.holding(Mode.SERVE) as client:
        engines = client.engines.get()
        if not engines.model:
            raise Invalid(NO_MODEL)
        if engines.paused or engines.mode not in ("builtin", "both"):
            raise Conflict("the built-in agent is off or paused: see `kith agent list`")
        asked, since = client.messages.send(f"self/{ASSISTANT}", "chat", question), time.monotonic()
        while (agent := client.agents.get(ASSISTANT)).waiting:
            if agent.error and time.monotonic() - since > _RETRYING_SECONDS:
                raise Unavailable(
                    f"{agent.error}; it answers in `kith list self` once that is mended"
                )
            time.sleep(0.05)
        replies = [each for each in client.messages.thread(asked.id).items if each.agent]
    if not replies:
        raise Unavailable("it gave no answer: see `kith approvals`")
    kith.answer(replies[-1], *value_lines(replies[-1].body))


def pause(kith: Kith) -> None:
    """Stop every agent and tool, on all your devices. Their mail and calls wait.

    Examples:
      kith agent pause
    """
    _switch(kith, True)


def resume(kith: Kith) -> None:
    """Let them go on.

    Examples:
      kith agent resume
    """
    _switch(kith, False)


def _switch(kith: Kith, paused: bool) -> None:
    client = kith.dial()
    engines = client.engines.pause(paused)
    flush(client, client.address)
    kith.answer(engines, f"All agents are {'paused' if paused else 'running again'}.")
