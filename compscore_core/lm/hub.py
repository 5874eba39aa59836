"""Finding a model by its Hugging Face name or its folder, without loading it."""

from pathlib import Path

from ..errors import MissingInputError


def revision(model: str) -> str | None:
    """The commit of a named model, or None for a folder.

    A copy on disk wins over the hub, so that reruns need no network and see the same weights.
    """
    if Path(model).is_dir():
        if not (Path(model) / "config.json").is_file():
            raise MissingInputError(
                f"The model folder {model} has no config.json. "
                "Give the folder that save_pretrained() wrote."
            )
        return None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, "config.json")
        config = cached if isinstance(cached, str) else hf_hub_download(model, "config.json")
    except errors.GatedRepoError:
        raise MissingInputError(
            f"The model {model} is gated. Accept its licence at https://huggingface.co/{model} "
            "and run `hf auth login`, or choose another with --model."
        ) from None
    except (OSError, ValueError, errors.EntryNotFoundError) as error:
        raise MissingInputError(
            f"The model {model} is not a folder and could not be downloaded "
            f"({type(error).__name__}). Check its name, your access and the network, "
            "or choose another with --model."
        ) from None
    return Path(config).parent.name
