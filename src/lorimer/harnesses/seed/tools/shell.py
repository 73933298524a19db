"""Run a bash command in the task's folder, and get its output and exit code."""

import place
from agent import Agent
from place import Result

PARAMETERS = {"command": {"type": "string", "description": "The command, which may have several lines."}}


def run(agent: Agent, command: str) -> Result:
    return place.shell(command, agent.config["command_timeout"])
