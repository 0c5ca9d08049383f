"""The one conversation that every client has with the model."""

from dataclasses import dataclass, field

from pydantic import BaseModel

CITY = "Lisbon"
QUESTION = f"What is the weather in {CITY}?"
DEGREES = "17"
FOLLOW_UP = "Never mind. What is 2 + 2?"
TYPED_QUESTION = "Paris is in France. Give the city and the country."

NAME = "get_weather"
DESCRIPTION = "Get the current weather for a city."
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}

# Ends the model's call inside the name of the city, where closing the string would make it valid.
CUT_OFF_TOKENS = 17


@dataclass
class Server:
    url: str
    model: str

    @property
    def v1(self) -> str:
        return f"{self.url}/v1"


@dataclass
class Weather:
    """The tool, which notes each city that it is run for."""

    cities: list[str] = field(default_factory=list)

    def get_weather(self, city: str) -> str:
        """Get the current weather for a city."""
        self.cities.append(city)
        return f"Sunny, {DEGREES} °C"


class Place(BaseModel):
    """A city and its country."""

    city: str
    country: str
