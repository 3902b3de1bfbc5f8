def run(x):
    return x.softmax(-1)
