"""Tiles in rows, with their captions, a title, and a colour bar or legend."""

import math

import numpy as np
from PIL import Image, ImageDraw

from imgconv.core.errors import ImgconvError
from imgconv.core.page import Page
from imgconv.recipe import Recipe
from imgconv.transform import geometry
from imgconv.view import text
from imgconv.view.colormaps import Color
from imgconv.view.keys import draw_key
from imgconv.view.style import Box, Sheet, Size, Style, Tile
from imgconv.view.text import Pen

MAX_PIXELS = 250_000_000
_SMALLEST_TILE = 96
_MIXED_TILE = 256
_LONGEST_SIDE = 8192
_WRONG = (213, 62, 0)


def _cell(sheet: Sheet, style: Style, cols: int) -> tuple[Size, int]:
    """The size that tiles are fitted into, and the whole factor that then enlarges them."""
    sizes = [(tile.pixels.shape[1], tile.pixels.shape[0]) for tile in sheet.tiles]
    width, height = style.tile or (max(size[0] for size in sizes), max(size[1] for size in sizes))
    if not style.tile and not style.zoom:
        most = _MIXED_TILE if len(set(sizes)) > 1 else _LONGEST_SIDE // max(cols, math.isqrt(len(sizes)))
        if len(set(sizes)) > 1:  # the usual shape among them, so that most tiles fill their cell
            aspect = float(np.clip(np.median([size[0] / size[1] for size in sizes]), 0.5, 2))
            side = min(most, max(width, height))
            width, height = max(1, round(side * min(aspect, 1))), max(1, round(side / max(aspect, 1)))
        elif max(width, height) > most:
            width, height = (max(1, side * most // max(sizes[0])) for side in sizes[0])
    least = _SMALLEST_TILE if len(sizes) <= 256 else _SMALLEST_TILE // 2
    return (width, height), style.zoom or (1 if style.tile else -(-least // max(width, height)))


def fitted(tile: Tile, size: Size, style: Style, zoom: int = 1, pen: Pen | None = None) -> Image.Image:
    """The tile on its background, at `zoom` times `size`. Enlarging keeps hard edges. A `pen` names its boxes."""
    page = Page.of(tile.pixels)
    scale = 1 if style.fit == "crop" else zoom
    placement = geometry.place(page.size, Recipe(size=(size[0] * scale, size[1] * scale), fit=style.fit))
    grows = placement.scaled[0] >= page.size[0] and placement.scaled[1] >= page.size[1]
    pixels = geometry.scale_and_crop(page, placement, "nearest" if grows or tile.picked else "lanczos", "auto").pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    cell = Image.new("RGB", placement.size, style.background)
    cell.paste(image, placement.corner, image if page.alpha else None)
    cell = cell.resize((size[0] * zoom, size[1] * zoom), Image.Resampling.NEAREST)
    if tile.boxes:
        corners = np.array([box.corners for box in tile.boxes]).reshape(-1, 2, 2)
        corners = (corners * placement.scaled + placement.offset) * (zoom // scale)
        _draw_boxes(cell, list(zip(tile.boxes, np.rint(corners).astype(int).reshape(-1, 4).tolist(), strict=True)), pen)
    if tile.correction:
        ImageDraw.Draw(cell).rectangle((0, 0, cell.width - 1, cell.height - 1), None, _WRONG, max(cell.size) // 60 + 1)
    return cell


def _draw_boxes(cell: Image.Image, boxes: list[tuple[Box, list[int]]], pen: Pen | None) -> None:
    """A name stands above its box, or inside it at the top of the tile. One that would hide another is left out."""
    draw, stroke = ImageDraw.Draw(cell), max(cell.size) // 200 + 1
    for box, (left, top, right, bottom) in boxes:
        draw.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), None, box.color, stroke)
    if pen is None:
        return
    taken: list[tuple[int, int, int, int]] = []
    for box, (left, top, right, bottom) in boxes:
        width, height = min(pen.width(box.name) + 6, cell.width), round(pen.size * 1.25)
        x, y = max(0, min(left, cell.width - width)), top - height if top >= height else max(top, 0)
        is_visible = right > 0 and bottom > 0 and left < cell.width and top < cell.height
        if is_visible and not any(x < x1 and x0 < x + width and y < y1 and y0 < y + height for x0, y0, x1, y1 in taken):
            taken.append((x, y, x + width, y + height))
            draw.rectangle((x, y, x + width - 1, y + height - 1), box.color)
            pen.write(cell, box.name, x + 3, y + height // 2, width - 6, "lm", text.ink_on(box.color))


def draw(sheet: Sheet, style: Style, notes: list[str]) -> Image.Image:
    cols, tiles, gap = style.columns(sheet), sheet.tiles, style.gap
    size, zoom = _cell(sheet, style, cols)
    width, height = size[0] * zoom, size[1] * zoom
    if len(tiles) * width * height > MAX_PIXELS:
        raise ImgconvError(
            f"{len(tiles):,} tiles of {width}x{height} are too large. Use --tile, --select or less --zoom."
        )
    lines = 2 if any(tile.correction for tile in tiles) else int(any(tile.caption for tile in tiles))
    if len(tiles) == 1 and not (lines or style.title or sheet.bars or sheet.legend):
        gap = 0  # as in torchvision's make_grid
    pen = Pen(style, max(11, min(width // 16, 28), min(cols * width // 130, 96)))
    under = pen.line * min(lines, 1) + round(pen.size * 1.3) * (lines > 1)
    # Text never shrinks below legible, so the cell grows round a narrow tile instead.
    texts = [*(tile.caption for tile in tiles), *(tile.correction for tile in tiles), *sheet.headings]
    cell_width = max(width, min(pen.size * 5, max(map(pen.width, texts)) + 4) if any(texts) else 0)
    step = (cell_width + gap, height + gap + under)
    body = (cols * step[0] + gap, -(-len(tiles) // cols) * step[1] + gap)
    title = Pen(style, max(15, round(pen.size * 1.35), min(body[0] // 45, 64)), bold=True)
    top = (round(title.size * 2.1) if style.title else 0) + (pen.line if sheet.headings else 0)
    key = draw_key(sheet, pen, body[1] - 2 * gap - under)
    total = (
        max(body[0] + key.width, min(title.width(style.title or "") + 16, 480) if style.title else 0),
        top + max(body[1], key.height + 2 * gap),
    )
    if total[0] * total[1] > MAX_PIXELS:
        raise ImgconvError(f"the mosaic would be {total[0]}x{total[1]}. Use --tile, --select or a smaller --zoom.")

    canvas = Image.new("RGB", total, style.background)
    left = (total[0] - body[0] - key.width) // 2
    title.write(canvas, style.title or "", total[0] // 2, round(title.size * 1.05), total[0] - 8)
    bold, small = Pen(style, pen.size, bold=True), Pen(style, max(10, round(pen.size * 0.8)))
    for column, heading in enumerate(sheet.headings):
        bold.write(canvas, heading, left + gap + column * step[0] + cell_width // 2, top - pen.line // 2, cell_width)
    for index, tile in enumerate(tiles):
        x, y = left + gap + index % cols * step[0], top + gap + index // cols * step[1]
        canvas.paste(fitted(tile, size, style, zoom, small), (x + (cell_width - width) // 2, y))
        _write_caption(canvas, tile, pen, x + cell_width // 2, y + height + pen.line // 2, cell_width - 4)
    canvas.paste(key, (left + body[0], top + gap))
    names = [*(swatch.name for swatch in sheet.legend), style.title or ""]
    if text.lacks_letters("".join([*texts, *names]), pen.face):
        notes.append("the font lacks some letters of the text; --font FILE.ttf uses another")
    if not style.tile and any(tile.pixels.shape[1] > width or tile.pixels.shape[0] > height for tile in tiles):
        notes.append(f"fitted the pictures into {width}x{height} (--tile, --fit)")
    return canvas


def _write_caption(canvas: Image.Image, tile: Tile, pen: Pen, x: int, y: int, room: int) -> None:
    ink: Color | None = _WRONG if tile.correction else None
    pen.write(canvas, tile.caption, x, y, room, ink=ink)
    pen.write(canvas, tile.correction, x, y + round(pen.size * 1.3), room)
