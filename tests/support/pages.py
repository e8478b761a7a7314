"""Reading a page without a browser."""

from bs4 import BeautifulSoup


def texts(client, address, selector):
    answer = client.get(address)
    assert answer.status_code == 200
    return [" ".join(part.text.split()) for part in BeautifulSoup(answer.text, "html.parser").select(selector)]
