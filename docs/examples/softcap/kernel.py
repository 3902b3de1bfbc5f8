def run(x):
    return x.sigmoid().mul_(4).sub_(2)
