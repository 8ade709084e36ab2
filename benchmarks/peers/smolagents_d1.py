"""D1 as a user of smolagents would write it. Arguments: the model's base URL, and the request."""

import sys

from smolagents import CodeAgent, OpenAIModel

model = OpenAIModel("scripted", api_base=sys.argv[1], api_key="none")
agent = CodeAgent(tools=[], model=model, additional_authorized_imports=["json", "pathlib"], verbosity_level=0)
print(agent.run(sys.argv[2]))
